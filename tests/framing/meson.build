sources = files('bytes_test.cpp', 'framing_test.cpp')
dependencies += rapidcheck_dep
