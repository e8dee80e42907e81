sources = files('timers_test.cpp', 'wheel_test.cpp')
dependencies += rapidcheck_dep
