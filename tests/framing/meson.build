sources = files('framing_test.cpp')
