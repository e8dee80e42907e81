# A subproject builds only the parts that are explicitly enabled.
if meson.is_subproject() and not get_option('curl').enabled()
  subdir_done()
endif

# From this version on, curl_global_init() is thread-safe.
libcurl_dep = dependency('libcurl', version: '>=7.84.0', include_type: 'system', required: get_option('curl'))
if libcurl_dep.found()
  optional_libraries += {
    'name': 'curl',
    'description': 'libcurl\'s transfers as futures of rouse',
    'sources': files('curl.cpp', 'errors.cpp', 'multi.cpp', 'transfers.cpp'),
    'dependency': libcurl_dep,
    'cmake_package': 'CURL',
    'cmake_targets': ['CURL::libcurl'],
  }
endif
