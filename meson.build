project(
  'rouse',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.1',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=3', 'default_library=static'],
)

cpp = meson.get_compiler('cpp')

# g++ warns at every fence that ThreadSanitizer does not understand it.
add_project_arguments(cpp.get_supported_arguments('-Wno-tsan'), language: 'cpp')

# Most of a small file's time goes on the standard headers, so sanitizer builds compile the library in batches.
library_options = []
if get_option('b_sanitize') != 'none'
  library_options += 'unity=on'
  # g++ takes a .cpp file in a batch for a header, where an anonymous namespace would be a mistake.
  add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')
endif

if get_option('chaos')
  add_project_arguments('-DROUSE_CHAOS', language: 'cpp')
endif

subdir('src')
install_subdir('include/rouse', install_dir: get_option('includedir'))

# Each part looks for its own dependencies with `required: get_option(part)`, so `auto` leaves out what cannot be built.
foreach part : ['tools', 'examples', 'benchmarks', 'tests']
  if get_option(part).allowed()
    subdir(part)
  endif
endforeach
