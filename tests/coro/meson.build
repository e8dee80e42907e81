sources = files('pool_test.cpp', 'task_test.cpp')
