sources = files('machine_test.cpp', 'protocol_test.cpp')
