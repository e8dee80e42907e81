project(
  'rouse',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.1',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=3', 'default_library=static'],
)

# Until 1.0 each minor version may change the binary interface, much of which is inline.
version_parts = meson.project_version().split('.')
soversion = version_parts[0] + '.' + version_parts[1]

cpp = meson.get_compiler('cpp')

# ThreadSanitizer does not understand fences, and g++ would warn of that at every fence.
add_project_arguments(cpp.get_supported_arguments('-Wno-tsan'), language: 'cpp')

# Code that is compiled for one standard library does not link with another, so users are given the flag too.
stdlib_args = cpp.get_define('_LIBCPP_VERSION', prefix: '#include <version>') == '' ? [] : ['-stdlib=libc++']
# The tests, tools and examples use std::jthread, which is experimental in libc++ 19.
has_jthread = stdlib_args == [] or cpp.get_define('__cpp_lib_jthread', prefix: '#include <version>', args: '-std=c++20') != ''
jthread_args = has_jthread ? [] : ['-fexperimental-library']
add_project_arguments(jthread_args, language: 'cpp')

# Most of a small file's time goes on the standard headers, so files are compiled in batches.
in_batches = ['unity=on', 'unity_size=14']
# For code whose own speed does not matter: optimising it fully would take longer than running it.
lightly_optimised = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []
# g++ takes a .cpp file in a batch for a header, where an anonymous namespace would be a mistake.
add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')

if get_option('chaos')
  add_project_arguments('-DROUSE_CHAOS', language: 'cpp')
endif

if get_option('assertions') == 'enabled' or (get_option('assertions') == 'auto' and get_option('b_sanitize') != 'none')
  add_project_arguments('-DROUSE_ASSERTIONS', language: 'cpp')
endif

subdir('src')
install_subdir('include/rouse', install_dir: get_option('includedir'))
install_data('tools/gdb/rouse.py', install_dir: get_option('datadir') / 'rouse')

if not meson.is_subproject() or get_option('tools').enabled() or get_option('benchmarks').enabled()
  subdir('benchmarks/workloads')
endif

# Each part looks for its own dependencies with `required: get_option(part)`, so `auto` leaves out what cannot be built.
# A subproject builds only the parts that are explicitly enabled.
foreach part : ['tools', 'examples', 'benchmarks', 'tests']
  if meson.is_subproject() ? get_option(part).enabled() : get_option(part).allowed()
    subdir(part)
  endif
endforeach
