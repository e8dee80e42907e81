# A subproject builds only the parts that are explicitly enabled.
if meson.is_subproject() and not get_option('tls').enabled()
  subdir_done()
endif

openssl_dep = dependency('openssl', version: '>=3.0.0', include_type: 'system', required: get_option('tls'))
if openssl_dep.found()
  optional_libraries += {
    'name': 'tls',
    'description': 'TLS over the streams of rouse',
    'sources': files(
      'certificates.cpp',
      'config.cpp',
      'connection.cpp',
      'context.cpp',
      'engine.cpp',
      'error_codes.cpp',
      'pem.cpp',
      'server_name.cpp',
      'sessions.cpp',
      'stream.cpp',
    ),
    'dependency': openssl_dep,
    'cmake_package': 'OpenSSL',
    'cmake_targets': ['OpenSSL::SSL', 'OpenSSL::Crypto'],
  }
endif
