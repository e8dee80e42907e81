file_sources = files(
  'file.cpp',
  'file_system.cpp',
  'fs.cpp',
  'job.cpp',
  'open_file.cpp',
  'replace.cpp',
  'ring.cpp',
  'send_file.cpp',
  'stream.cpp',
  'transferring.cpp',
  'uring.cpp',
)

# A subproject builds only the parts that are explicitly enabled.
uring_dep = dependency(
  'liburing',
  version: '>=2.1',
  include_type: 'system',
  required: get_option('io_uring').disable_auto_if(meson.is_subproject()),
)
uring_args = uring_dep.found() ? ['-DROUSE_IO_URING'] : []
