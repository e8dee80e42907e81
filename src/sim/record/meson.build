sim_sources += files('recorder.cpp', 'report.cpp', 'step_log.cpp', 'timeline.cpp')
