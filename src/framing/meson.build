framing_sources = files('delimited.cpp', 'frame_queue.cpp', 'length_prefixed.cpp')
