support_lib = static_library(
  'test_support',
  'allocations.cpp',
  'child_process.cpp',
  'main.cpp',
  'resting.cpp',
  include_directories: '..',
  dependencies: [doctest_dep, rouse_internal_dep],
  override_options: 'optimization=0',
)

support_dep = declare_dependency(
  link_whole: support_lib,
  include_directories: '..',
  dependencies: [doctest_dep, rouse_internal_dep],
)
