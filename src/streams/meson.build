streams_sources = files()
