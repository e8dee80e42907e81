sources = files('combinators_test.cpp', 'parallel_test.cpp', 'scope_test.cpp', 'streams_test.cpp', 'trees_test.cpp')
