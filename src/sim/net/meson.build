sim_sources += files(
  'addresses.cpp',
  'network.cpp',
  'port_table.cpp',
  'socket.cpp',
  'tcp_protocol.cpp',
  'tcp_socket.cpp',
  'udp_socket.cpp',
)
