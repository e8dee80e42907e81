wanted = get_option('benchmarks')
fmt_dep = dependency('fmt', required: wanted)
if not fmt_dep.found()
  subdir_done()
endif

executable('rouse-demo', 'demo.cpp', dependencies: [workloads_dep, fmt_dep])

cli_dep = dependency('CLI11', required: wanted, disabler: true)
foreach name : ['yardstick', 'allocations', 'connections', 'growth', 'observing']
  executable(
    'rouse-' + name,
    name + '.cpp',
    dependencies: [workloads_dep, fmt_dep, cli_dep],
    # The speed of these files does not matter: the timed code is in the workloads library and in rouse itself.
    override_options: lightly_optimised,
  )
endforeach

open_load = executable('open-load', 'open_load.cpp', dependencies: [fmt_dep, cli_dep])

if is_variable('conversation_dep')
  executable('asio-http-server', 'asio_http_server.cpp', dependencies: [conversation_dep, cli_dep, threads_dep])
endif

subdir('beast')
subdir('tls')

benchmark_dep = dependency('benchmark', required: wanted, disabler: true)
micro = executable('rouse-micro', 'micro.cpp', 'micro_files.cpp', dependencies: [workloads_dep, benchmark_dep], override_options: in_batches)
benchmark('micro', micro, timeout: 600)
