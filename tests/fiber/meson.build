sources = files('cancellation_test.cpp', 'fiber_test.cpp', 'stacks_test.cpp')

guard_tests = executable('guard_tests', 'guards_test.cpp', dependencies: support_dep, override_options: lightly_optimised)
test('guards', guard_tests, timeout: 0)

# A cross build's tests are under qemu already, where LeakSanitizer lacks the ptrace() that it needs.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  # The other cases start child processes, which would run outside the emulator.
  qemu = find_program('qemu-' + host_machine.cpu_family(), required: wanted)
  if qemu.found()
    test('guards under qemu', qemu, args: [guard_tests, '--test-case=each stack is*'], timeout: 300)
  endif

  compilers = {cpp.get_id(): cpp.cmd_array() + jthread_args}
  clang = find_program('clang++-19', required: false)
  if clang.found()
    # clang can link the library only if both have the same standard library.
    ours = '_GLIBCXX_RELEASE @0@\n'.format(cpp.get_define('_GLIBCXX_RELEASE', prefix: '#include <version>'))
    if run_command(clang, '-E', '-dM', '-include', 'version', '-xc++', '/dev/null', check: true).stdout().contains(ours)
      compilers += {'clang-19': [clang.full_path()]}
    endif
  endif
  foreach name, command : compilers
    foreach sanitizer : ['leak', 'address']
      test(
        'leaks on fibers, @0@, @1@'.format(name, sanitizer),
        find_program('leaks.sh'),
        args: [sanitizer, rouse_lib, ' '.join([context_file] + context_rpath_args + (uring_dep.found() ? ['-luring'] : [])), command],
        timeout: 300,
      )
    endforeach
  endforeach
endif
