# The benchmarks and rouse-scale share these workloads. They are not compiled in batches, because g++ inlines less in a
# large unit.
workloads_dep = declare_dependency(
  link_with: static_library(
    'workloads',
    'fibers.cpp',
    'forks.cpp',
    'latency.cpp',
    'service.cpp',
    'sockets.cpp',
    'sync.cpp',
    'tasks.cpp',
    'timers.cpp',
    include_directories: '..',
    dependencies: rouse_dep,
    build_by_default: false,
  ),
  include_directories: '..',
  dependencies: rouse_dep,
)
