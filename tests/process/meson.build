sources = files('process_test.cpp')
