framing_sources = files(
  'copy_bidirectional.cpp',
  'delimited.cpp',
  'duplex.cpp',
  'frame_queue.cpp',
  'length_prefixed.cpp',
  'linger.cpp',
  'read_to_end.cpp',
)
