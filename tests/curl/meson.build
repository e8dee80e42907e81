if 'curl' not in optional_deps
  subdir_done()
endif

program = executable(
  'curl_tests',
  'curl_test.cpp',
  'http_example_test.cpp',
  dependencies: [support_dep, optional_deps['curl']],
  override_options: lightly_optimised + in_batches,
)
test('curl', program, args: '--test-suite-exclude=http_example', timeout: 0)
if is_variable('servers')
  test('curl_http_example', find_program('http_example.sh'), args: [program, servers['http_server']], suite: 'servers', timeout: 0)
endif
