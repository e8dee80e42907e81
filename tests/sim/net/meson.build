sources += files('network_test.cpp')
