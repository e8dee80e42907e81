sources = files('cancellation_test.cpp', 'fiber_test.cpp', 'stacks_test.cpp')

guard_tests = executable('guard_tests', 'guards_test.cpp', dependencies: support_dep, override_options: lightly_optimised)
test('guards', guard_tests, timeout: 0)

if get_option('b_sanitize') == 'none'
  # The other cases start child processes, which would run outside the emulator.
  qemu = find_program('qemu-' + host_machine.cpu_family(), required: wanted)
  if qemu.found()
    test('guards under qemu', qemu, args: [guard_tests, '--test-case=each stack is*'], timeout: 300)
  endif

  compilers = {cpp.get_id(): cpp.cmd_array()}
  clang = find_program('clang++-19', required: false)
  if clang.found()
    compilers += {'clang-19': [clang.full_path()]}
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
