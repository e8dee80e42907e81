sources = files(
  'explore_test.cpp',
  'faults_test.cpp',
  'hosts_test.cpp',
  'in_place_test.cpp',
  'network_test.cpp',
  'simulate_test.cpp',
)
