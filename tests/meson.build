fs = import('fs')

# Debian describes doctest and RapidCheck only to CMake. Looking for their files avoids a dependency on CMake.
wanted = get_option('tests')
rapidcheck_dep = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h', required: wanted)
if not (cpp.has_header('doctest/doctest.h', required: wanted) and rapidcheck_dep.found())
  subdir_done()
endif
uses_rapidcheck = '#include <rapidcheck.h>\nint main() { rc::check([] {}); }'
if stdlib_args != [] and not cpp.links(uses_rapidcheck, dependencies: rapidcheck_dep)
  warning('RapidCheck was not compiled for libc++, so the property tests are left out')
  rapidcheck_dep = declare_dependency(compile_args: '-DROUSE_WITHOUT_RAPIDCHECK')
endif
doctest_dep = declare_dependency(compile_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS')

subdir('support')

# One doctest program for each folder, whose meson.build sets `sources` and may add to `dependencies`.
foreach folder : [
  'core',
  'coro',
  'time',
  'sync',
  'runtime',
  'flow',
  'streams',
  'overload',
  'fiber',
  'io',
  'framing',
  'file',
  'process',
  'observe',
  'local',
  'sim',
  'failures',
]
  dependencies = [support_dep]
  subdir(folder)
  # Only a full optimisation keeps a thread-local's address across a fiber's switch.
  optimised = folder == 'fiber' ? [] : lightly_optimised
  program = executable(folder + '_tests', sources, dependencies: dependencies, override_options: optimised + in_batches)
  # The watchdog limits each case, and names the case that hangs.
  test(folder, program, timeout: 0)
endforeach

subdir('servers')
subdir('asio')
subdir('curl')
subdir('tls')
subdir('tools')

# These tests run the compiler themselves, or none of the built library, so a sanitizer or an emulator adds nothing.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  subdir('compile')
  subdir('docs')
  subdir('models')
endif
