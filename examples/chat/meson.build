beast_dep = dependency('boost', version: '>=1.81', include_type: 'system', required: get_option('asio'))
# With a sanitizer this takes a minute to compile, and the tests in tests/asio cover the same WebSocket code.
if beast_dep.found() and get_option('b_sanitize') == 'none'
  # tests/asio runs this against a real client.
  chat_server = executable(
    'chat_server',
    'chat_server.cpp',
    dependencies: [rouse_dep, cli_dep, beast_dep],
    override_options: lightly_optimised,
  )
endif
