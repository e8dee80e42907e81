sources = files('process_test.cpp', 'run_process_test.cpp', 'standard_streams_test.cpp')
