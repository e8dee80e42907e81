process_sources = files('child.cpp', 'launch.cpp', 'process.cpp', 'run_process.cpp', 'standard_streams.cpp')
