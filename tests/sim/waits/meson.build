sources += files('cycles_test.cpp', 'lost_wake_test.cpp')
