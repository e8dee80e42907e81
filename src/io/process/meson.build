process_sources = files('process.cpp')
