project('optional', 'cpp', default_options: 'cpp_std=c++20')
foreach name : ['curl', 'tls']
  executable(name, name + '.cpp', dependencies: dependency('rouse-' + name))
endforeach
