# Each file must compile as it stands. Each line of the form
#   #ifdef NAME  // error: PATTERN
# adds a test that the file fails with that error once NAME is defined. If the comment is `// error before g++ 13:`,
# other compilers must accept the file.
expect = find_program('expect.sh')
compiler = [cpp.cmd_array(), '-std=c++20', '-fsyntax-only', '-I' + meson.project_source_root() / 'include']
is_old_gcc = cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')

foreach topic : [
  'closures',
  'foreign',
  'futures',
  'sleep',
  'streams',
]
  source = files(topic + '.cpp')
  test(topic + '_control', expect, args: ['', compiler, source], suite: 'compile', timeout: 300)

  foreach line : import('fs').read(topic + '.cpp').split('\n')
    if line.startswith('#ifdef ')
      name = line.split()[1]
      pattern = line.contains('before g++ 13: ') and not is_old_gcc ? '' : line.split(': ')[1]
      test(name.to_lower(), expect, args: [pattern, compiler, '-D' + name, source], suite: 'compile', timeout: 300)
    endif
  endforeach
endforeach
