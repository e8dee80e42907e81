sources = files('cancellation_test.cpp', 'fiber_test.cpp', 'stacks_test.cpp')
