file_sources = files('file.cpp')
