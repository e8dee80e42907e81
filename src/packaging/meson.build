# How other builds find the library.
meson.override_dependency('rouse', rouse_dep)

import('pkgconfig').generate(rouse_lib, description: 'A work-stealing async runtime for C++20', libraries: threads_dep)

is_static = get_option('default_library') == 'static'
foreach name : ['rouse-config.cmake', 'rouse-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'VERSION': meson.project_version(),
      'KIND': is_static ? 'STATIC' : 'SHARED',
      'FILE': is_static ? 'librouse.a' : 'librouse.so',
      'LIBDIR': get_option('prefix') / get_option('libdir'),
      'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
    },
    install_dir: get_option('libdir') / 'cmake/rouse',
  )
endforeach
