sources = files('driving_test.cpp', 'ending_test.cpp', 'waiting_test.cpp')
