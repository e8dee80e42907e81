wanted = get_option('benchmarks')
fmt_dep = dependency('fmt', required: wanted)
if not fmt_dep.found()
  subdir_done()
endif

workloads_dep = declare_dependency(
  link_with: static_library(
    'workloads',
    'workloads/fibers.cpp',
    'workloads/forks.cpp',
    'workloads/sockets.cpp',
    'workloads/sync.cpp',
    'workloads/tasks.cpp',
    'workloads/timers.cpp',
    dependencies: rouse_dep,
    override_options: in_batches,
  ),
  dependencies: rouse_dep,
)

executable('rouse-demo', 'demo.cpp', dependencies: [workloads_dep, fmt_dep])

cli_dep = dependency('CLI11', required: wanted, disabler: true)
executable('rouse-yardstick', 'yardstick.cpp', dependencies: [workloads_dep, fmt_dep, cli_dep])

executable('rouse-connections', 'connections.cpp', dependencies: [workloads_dep, fmt_dep, cli_dep])

if is_variable('conversation_dep')
  executable('asio-http-server', 'asio_http_server.cpp', dependencies: [conversation_dep, cli_dep, threads_dep])
endif

benchmark_dep = dependency('benchmark', required: wanted, disabler: true)
benchmark('micro', executable('rouse-micro', 'micro.cpp', dependencies: [workloads_dep, benchmark_dep]), timeout: 600)
