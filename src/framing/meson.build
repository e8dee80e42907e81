framing_sources = files('delimited.cpp', 'frame_queue.cpp', 'length_prefixed.cpp')
framing_sources = files('duplex.cpp', 'framed_reader.cpp')
framing_sources = files('copy_bidirectional.cpp', 'duplex.cpp', 'framed_reader.cpp', 'read_to_end.cpp')
