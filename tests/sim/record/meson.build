sources += files('determinism_test.cpp', 'timeline_test.cpp')
