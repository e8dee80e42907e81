sources = files('deadline_test.cpp', 'duration_test.cpp', 'timers_test.cpp', 'wheel_test.cpp')
dependencies += rapidcheck_dep
