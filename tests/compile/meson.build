# Each file is compiled once, and `expect.py` checks its errors and warnings line by line. The library is a system
# header, as it is once it is installed, because compilers hide some warnings there.
expect = find_program('expect.py')
compiler = [cpp.cmd_array(), '-std=c++20', '-Wall', '-Wextra', '-isystem', meson.project_source_root() / 'include']

foreach topic : [
  'closures',
  'foreign',
  'not_futures',
  'sleep',
  'streams',
  'warnings',
]
  test(topic, expect, args: [files(topic + '.cpp'), compiler], suite: 'compile', timeout: 300)
endforeach
