sources = files('fs_test.cpp', 'offsets_test.cpp', 'opening_test.cpp', 'position_test.cpp', 'ring_test.cpp', 'send_test.cpp')
dependencies += declare_dependency(compile_args: uring_args)
