sim_sources = files(
  'chooser.cpp',
  'cluster.cpp',
  'cycle_check.cpp',
  'event_queue.cpp',
  'explore.cpp',
  'faults.cpp',
  'host.cpp',
  'host_handle.cpp',
  'options.cpp',
  'process.cpp',
  'simulate.cpp',
  'simulation.cpp',
  'waiting.cpp',
)
subdir('disk')
subdir('net')
subdir('record')
