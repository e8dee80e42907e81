sources = files('deadline_test.cpp', 'timers_test.cpp', 'wheel_test.cpp')
sources = files('duration_test.cpp', 'timers_test.cpp', 'wheel_test.cpp')
dependencies += rapidcheck_dep
