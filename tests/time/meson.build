sources = files(
  'deadline_test.cpp',
  'duration_test.cpp',
  'interval_test.cpp',
  'real_clock_test.cpp',
  'sleep_test.cpp',
  'timeout_test.cpp',
  'wheel_test.cpp',
)
dependencies += rapidcheck_dep
