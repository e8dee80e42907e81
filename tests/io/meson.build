sources = files(
  'address_test.cpp',
  'descriptors_test.cpp',
  'reactor_test.cpp',
  'signals_test.cpp',
  'stream_buf_test.cpp',
  'streams_test.cpp',
  'tcp_test.cpp',
)
dependencies += rapidcheck_dep
