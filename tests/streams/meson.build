sources = files('adapters_test.cpp', 'leaving_test.cpp', 'running_test.cpp')
