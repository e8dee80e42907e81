sources = files(
  'byte_tools_test.cpp',
  'calls_test.cpp',
  'children_test.cpp',
  'faults.cpp',
  'frames_test.cpp',
  'io_test.cpp',
  'overload_test.cpp',
  'process_test.cpp',
  'sim_cluster_test.cpp',
  'sim_disk_test.cpp',
  'sim_network_test.cpp',
  'sockets_test.cpp',
  'streams_test.cpp',
  'sync_test.cpp',
  'waking_test.cpp',
)
# This program has its own operator new. clang's ThreadSanitizer has one too, and leaves it out only when the program is
# linked as C.
if cpp.get_id() == 'clang' and get_option('b_sanitize') == 'thread'
  dependencies += declare_dependency(link_args: ['--driver-mode=gcc', '-lstdc++', '-lm'])
endif
if 'tls' in optional_deps
  sources += files('tls_test.cpp')
  dependencies += optional_deps['tls']
endif
