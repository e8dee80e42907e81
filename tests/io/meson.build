sources = files(
  'address_test.cpp',
  'adoption_test.cpp',
  'connect_test.cpp',
  'datagram_test.cpp',
  'descriptors_test.cpp',
  'fd_passing_test.cpp',
  'reactor_test.cpp',
  'readiness_test.cpp',
  'signals_test.cpp',
  'stream_buf_test.cpp',
  'streams_test.cpp',
  'tcp_test.cpp',
)
dependencies += rapidcheck_dep
