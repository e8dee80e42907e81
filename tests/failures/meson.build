sources = files('calls_test.cpp', 'faults.cpp', 'io_test.cpp', 'process_test.cpp', 'waking_test.cpp')
# This program has its own operator new. So has clang's ThreadSanitizer, which leaves that out only when it links C.
if cpp.get_id() == 'clang' and get_option('b_sanitize') == 'thread'
  dependencies += declare_dependency(link_args: ['--driver-mode=gcc', '-lstdc++', '-lm'])
endif
