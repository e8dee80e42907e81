if is_variable('conversation_dep')
  program = executable(
    'conversation_tests',
    'conversation_test.cpp',
    dependencies: [support_dep, conversation_dep],
    override_options: lightly_optimised,
  )
  test('conversation', program, suite: 'servers', timeout: 0)
endif

foreach client : ['curl', 'wrk', 'redis-benchmark']
  if not find_program(client, required: wanted).found()
    subdir_done()
  endif
endforeach

foreach name, server : get_variable('servers', {})
  test(name, find_program(name + '.sh'), args: server, suite: 'servers', timeout: 180)
  if name == 'http_server' and is_variable('open_load')
    test('open_load', find_program('open_load.sh'), args: [open_load, server], suite: 'servers', timeout: 180)
  endif
  if name == 'http_server' and find_program('prometheus', required: false).found()
    test('prometheus', find_program('prometheus.sh'), args: server, suite: 'servers', timeout: 180)
  endif
endforeach

if is_variable('kv_server')
  test('kv_server', find_program('kv_server.py'), args: kv_server, suite: 'servers', timeout: 300)
endif
