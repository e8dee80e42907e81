sources = files('channels_test.cpp', 'concurrent_test.cpp', 'locks_test.cpp', 'properties_test.cpp', 'waiting_test.cpp')
