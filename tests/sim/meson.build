sources = files('explore_test.cpp', 'network_test.cpp', 'simulate_test.cpp')
