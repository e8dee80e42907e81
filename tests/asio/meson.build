beast_dep = dependency('boost', version: '>=1.81', include_type: 'system', required: get_option('asio'))
if not beast_dep.found()
  subdir_done()
endif

# Beast takes several times as long to compile with any optimisation.
program = executable(
  'asio_tests',
  'beast_test.cpp',
  'executor_test.cpp',
  'stream_test.cpp',
  'token_test.cpp',
  dependencies: [support_dep, beast_dep],
  cpp_args: '-O0',
  override_options: in_batches,
)
test('asio', program, suite: 'asio', timeout: 0)

test('old_boost', find_program('old_boost.sh'), args: [meson.project_source_root() / 'include', cpp.cmd_array()], suite: 'asio')

# Debian's websockets package is for the system's Python, which need not be the first on the PATH.
foreach name : ['python3', '/usr/bin/python3']
  python = find_program(name, required: false)
  if python.found() and run_command(python, '-c', 'import websockets.legacy.client', check: false).returncode() == 0
    if is_variable('chat_server')
      test('chat_server', find_program('chat_server.sh'), args: [chat_server, python.full_path()], suite: 'asio', timeout: 180)
    endif
    subdir_done()
  endif
endforeach
assert(not get_option('asio').enabled(), 'the test of the chat server needs Python\'s websockets: install python3-websockets')
