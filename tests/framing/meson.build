sources = files('bytes_test.cpp', 'copy_bidirectional_test.cpp', 'duplex_test.cpp', 'framing_test.cpp')
dependencies += rapidcheck_dep
