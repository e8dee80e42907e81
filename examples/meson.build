# Each example checks what it prints, so it is also a test.
foreach name : [
  'timer_future',
  'own_executor',
  'merge_sort',
  'hedged_requests',
  'pipeline',
  'planted_bugs',
  'rpc_explored',
  'find_a_hang',
]
  test(name, executable(name, name + '.cpp', dependencies: rouse_dep), suite: 'examples', timeout: 180)
endforeach

subdir('host_loops')
subdir('postgres')

wanted = get_option('examples')
cli_dep = dependency('CLI11', required: wanted)
boost_dep = dependency('boost', version: '>=1.74', include_type: 'system', required: wanted)
if not (cli_dep.found() and boost_dep.found())
  subdir_done()
endif

conversation_dep = declare_dependency(
  link_with: static_library('conversation', 'http/conversation.cpp', dependencies: boost_dep),
  include_directories: '.',
  dependencies: boost_dep,
)
https_dep = 'tls' in optional_deps ? declare_dependency(compile_args: '-DWITH_TLS', dependencies: optional_deps['tls']) : []
# tests/servers runs these against real clients.
servers = {
  'http_server': executable('http_server', 'http_server.cpp', dependencies: [rouse_dep, cli_dep, conversation_dep, https_dep]),
  'json_server': executable('json_server', 'json_server.cpp', dependencies: [rouse_dep, cli_dep, json_dep]),
  'tcp_proxy': executable('tcp_proxy', 'tcp_proxy.cpp', dependencies: [rouse_dep, cli_dep]),
}

# tests/servers runs this against redis-cli and redis-benchmark.
kv_server = executable('kv_server', 'kv/server.cpp', dependencies: [rouse_dep, cli_dep, https_dep])

subdir('chat')
subdir('raft')
