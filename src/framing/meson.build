framing_sources = files('framed_reader.cpp')
