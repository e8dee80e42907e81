beast_dep = dependency('boost', version: '>=1.81', include_type: 'system', required: get_option('asio'), disabler: true)
executable('beast-http-server', 'http_server.cpp', dependencies: [rouse_dep, beast_dep, cli_dep, threads_dep])
