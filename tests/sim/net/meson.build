sources += files('cluster_tcp_test.cpp', 'network_test.cpp', 'udp_test.cpp')
