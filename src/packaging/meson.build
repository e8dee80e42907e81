# How other builds find the library.
meson.override_dependency('rouse', rouse_dep)

# With `default_library=both`, a user gets the shared library unless the link is static.
is_static = get_option('default_library') == 'static'

escaped_link_args = []
foreach argument : private_link_args
  escaped_link_args += argument.replace(' ', '\\ ')
endforeach
import('pkgconfig').generate(
  rouse_lib,
  description: 'A work-stealing async runtime for C++20',
  libraries: [threads_dep, public_link_args, is_static ? escaped_link_args : []],
  libraries_private: is_static ? [] : escaped_link_args,
)

pointer_size = cpp.sizeof('void*')
# Meson's cmake module cannot write targets, and it would need CMake in order to build the library.
foreach name : ['rouse-config.cmake', 'rouse-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'MAJOR': version_parts[0],
      'MINOR': version_parts[1],
      'NEXT_MINOR': version_parts[1].to_int() + 1,
      'POINTER_SIZE': pointer_size,
      'KIND': is_static ? 'STATIC' : 'SHARED',
      'FILE': is_static ? 'librouse.a' : 'librouse.so.' + meson.project_version(),
      'SONAME': 'librouse.so.' + soversion,
      'LIBDIR': get_option('prefix') / get_option('libdir'),
      'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
      'LINK_OPTIONS': ';'.join(public_link_args + (is_static ? private_link_options : [])),
      'CONTEXT_NAME': context_name,
      'CONTEXT_FOLDER': context_rpath,
    },
    install_dir: get_option('libdir') / 'cmake/rouse',
  )
endforeach
