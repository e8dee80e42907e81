# Debian describes doctest and RapidCheck only to CMake. Looking for their files spares that dependency.
wanted = get_option('tests')
rapidcheck_dep = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h', required: wanted)
if not (cpp.has_header('doctest/doctest.h', required: wanted) and rapidcheck_dep.found())
  subdir_done()
endif
doctest_dep = declare_dependency(compile_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS')

subdir('support')
subdir('core')
subdir('coro')
subdir('time')
subdir('runtime')

# These two run none of the built library, so a sanitizer has nothing to find in them.
if get_option('b_sanitize') == 'none'
  subdir('compile')
  subdir('models')
endif
