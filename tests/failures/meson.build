sources = files('calls_test.cpp', 'faults.cpp', 'io_test.cpp', 'process_test.cpp', 'waking_test.cpp')
# This program has its own operator new, which clang's ThreadSanitizer would not give way to.
if cpp.get_id() == 'clang' and get_option('b_sanitize') == 'thread'
  dependencies += declare_dependency(link_args: '-fno-sanitize-link-c++-runtime')
endif
