sources = files('overload_test.cpp')
