if 'tls' not in optional_deps
  subdir_done()
endif

program = executable(
  'tls_tests',
  'context_test.cpp',
  'running_test.cpp',
  'stream_test.cpp',
  dependencies: [support_dep, optional_deps['tls']],
  override_options: lightly_optimised + in_batches,
)
test('tls', program, args: '--test-suite-exclude=s_server', timeout: 0)

if find_program('openssl', required: wanted).found()
  test('tls_s_server', find_program('s_server.sh'), args: program, suite: 'servers', timeout: 180)
  if is_variable('servers') and find_program('curl', required: wanted).found() and find_program('wrk', required: wanted).found()
    test('https_server', find_program('https_server.sh'), args: servers['http_server'], suite: 'servers', timeout: 180)
  endif
endif
