sources = files(
  'channels_test.cpp',
  'concurrent_test.cpp',
  'explored_test.cpp',
  'handover_test.cpp',
  'locks_test.cpp',
  'oneshot_test.cpp',
  'properties_test.cpp',
  'senders_test.cpp',
  'steady_state_test.cpp',
  'wait_until_test.cpp',
  'waiting_test.cpp',
  'watchers_test.cpp',
)
