sources = files('dump_test.cpp', 'hang_test.cpp', 'metrics_test.cpp', 'stall_test.cpp', 'trace_test.cpp')
dependencies += json_dep
