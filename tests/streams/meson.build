sources = files('streams_test.cpp')
