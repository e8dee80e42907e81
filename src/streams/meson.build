streams_sources = files('adapters.cpp', 'in_flight.cpp')
