if 'tls' not in optional_deps
  subdir_done()
endif

asio_dep = dependency('boost', version: '>=1.74', include_type: 'system', required: wanted, disabler: true)
executable('rouse-tls-bench', 'beside_asio.cpp', include_directories: '../../tests', dependencies: [optional_deps['tls'], asio_dep])
