project('user', 'cpp', default_options: 'cpp_std=c++20')
executable('user', 'user.cpp', dependencies: dependency('rouse'))
