sim_sources += files('network.cpp', 'socket.cpp')
