foreach name, package : {'glib': 'glib-2.0', 'libuv': 'libuv'}
  host_dep = dependency(package, include_type: 'system', required: get_option(name))
  if host_dep.found()
    program = executable('inside_' + name, 'inside_' + name + '.cpp', include_directories: '..', dependencies: [rouse_dep, host_dep])
    test('inside_' + name, program, suite: 'examples', timeout: 180)
  endif
endforeach
