sources += files('determinism_test.cpp', 'real_world_test.cpp', 'timeline_test.cpp')
