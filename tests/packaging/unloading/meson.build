project('plugin', 'cpp', default_options: 'cpp_std=c++20')
shared_library(
  'plugin',
  'plugin.cpp',
  dependencies: dependency('rouse', fallback: 'rouse'),
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
)
