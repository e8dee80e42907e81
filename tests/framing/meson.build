sources = files('framing_test.cpp')
dependencies += rapidcheck_dep
