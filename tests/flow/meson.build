sources = files(
  'budget_test.cpp',
  'cancellable_callback_test.cpp',
  'combinators_test.cpp',
  'foreign_test.cpp',
  'late_spawn_test.cpp',
  'lifetimes_test.cpp',
  'parallel_test.cpp',
  'results_test.cpp',
  'scope_test.cpp',
  'streams_test.cpp',
  'trees_test.cpp',
  'undrained_test.cpp',
)
