sim_sources += files('recorder.cpp')
