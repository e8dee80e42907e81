sim_sources += files('disk.cpp', 'disk_call.cpp', 'file_data.cpp', 'file_system.cpp')
