sources = files('blocking_test.cpp', 'join_handle_test.cpp', 'lifecycle_test.cpp', 'process_test.cpp', 'scheduling_test.cpp')
