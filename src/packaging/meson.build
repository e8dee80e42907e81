# How other builds find the library.
meson.override_dependency('rouse', rouse_dep)

# With `default_library=both`, a user gets the shared library unless the link is static.
is_static = get_option('default_library') == 'static'

context_args = (context_folder == '' ? [] : ['-L' + context_folder]) + context_rpath_args
context_args += (has_plain_name ? '-l' : '-l:') + context_name

static_libs = []
foreach argument : private_link_args + context_args
  static_libs += argument.replace(' ', '\\ ')
endforeach
import('pkgconfig').generate(
  rouse_lib,
  description: 'A work-stealing async runtime for C++20',
  extra_cflags: stdlib_args,
  libraries: [threads_dep, stdlib_args, public_link_args, is_static ? static_libs : []],
  libraries_private: is_static ? [] : static_libs,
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
      'LINK_OPTIONS': ';'.join(public_link_args + (is_static ? private_link_args : [])),
      'CONTEXT_NAME': context_name,
      'CONTEXT_FOLDER': context_folder,
      'USES_LIBURING': uring_dep.found().to_int(),
    },
    install_dir: get_option('libdir') / 'cmake/rouse',
  )
endforeach

# The optional libraries. Each is called rouse-NAME in pkg-config and Meson, and is the component NAME in CMake. Its
# description has these keys:
#   name, description, sources
#   dependency                    the other project's library, which users of ours are given too
#   cmake_package, cmake_targets  that library for CMake
# `optional_deps[NAME]` is for tests and examples.
optional_deps = {}
foreach optional : optional_libraries
  name = 'rouse-' + optional['name']
  # As for the core, the sources are compiled apart, which keeps private flags out of the pkg-config file.
  compiled = static_library(
    name + '-objects',
    optional['sources'],
    include_directories: [public_includes, private_includes],
    cpp_args: '-fno-semantic-interposition',
    dependencies: [threads_dep, optional['dependency']],
    override_options: ['unity=on', 'unity_size=100'],
    pic: is_pic,
    build_by_default: false,
  )
  optional_lib = library(
    name,
    objects: compiled.extract_all_objects(recursive: false),
    link_language: 'cpp',
    link_with: rouse_lib,
    link_args: private_link_args,
    install_rpath: '$ORIGIN',  # a program's own rpath is not searched for what its libraries need
    dependencies: optional['dependency'],
    version: meson.project_version(),
    soversion: soversion,
    install: true,
  )
  optional_dep = declare_dependency(link_with: optional_lib, dependencies: [rouse_dep, optional['dependency']])
  optional_deps += {optional['name']: optional_dep}
  meson.override_dependency(name, optional_dep)

  import('pkgconfig').generate(
    optional_lib,
    description: optional['description'],
    requires: 'rouse = ' + meson.project_version(),
    libraries: optional['dependency'],
  )
  configure_file(
    input: 'rouse-component.cmake.in',
    output: name + '-component.cmake',
    format: 'cmake@',
    configuration: {
      'NAME': optional['name'],
      'KIND': is_static ? 'STATIC' : 'SHARED',
      'FILE': 'lib' + name + (is_static ? '.a' : '.so.' + meson.project_version()),
      'SONAME': 'lib' + name + '.so.' + soversion,
      'PACKAGE': optional['cmake_package'],
      'TARGETS': ';'.join(optional['cmake_targets']),
    },
    install_dir: get_option('libdir') / 'cmake/rouse',
  )
endforeach
