sources = files('file_test.cpp')
