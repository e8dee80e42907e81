sources = files(
  'explore_test.cpp',
  'faults_test.cpp',
  'hosts_test.cpp',
  'in_place_test.cpp',
  'simulate_test.cpp',
)
subdir('disk')
subdir('net')
subdir('record')
subdir('waits')
