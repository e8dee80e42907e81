sources = files(
  'block_in_place_test.cpp',
  'blocking_test.cpp',
  'called_lambda_test.cpp',
  'core_test.cpp',
  'exit_test.cpp',
  'fairness_test.cpp',
  'groups_test.cpp',
  'join_handle_test.cpp',
  'lifecycle_test.cpp',
  'process_test.cpp',
  'scheduling_test.cpp',
  'threads_test.cpp',
  'time_sharing_test.cpp',
  'yield_if_due_test.cpp',
)

test('no static has a guard', find_program('no_guards.sh'), args: rouse_lib)
