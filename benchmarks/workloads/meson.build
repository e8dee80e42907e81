# Shared by the benchmarks and by rouse-scale.
workloads_dep = declare_dependency(
  link_with: static_library(
    'workloads',
    'fibers.cpp',
    'forks.cpp',
    'latency.cpp',
    'sockets.cpp',
    'sync.cpp',
    'tasks.cpp',
    'timers.cpp',
    include_directories: '..',
    dependencies: rouse_dep,
    override_options: in_batches,
    build_by_default: false,
  ),
  include_directories: '..',
  dependencies: rouse_dep,
)
