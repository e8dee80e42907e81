overload_sources = files()
