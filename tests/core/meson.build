sources = files('protocol_test.cpp')
