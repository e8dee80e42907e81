libpq_dep = dependency('libpq', include_type: 'system', required: get_option('libpq'))
if not libpq_dep.found()
  subdir_done()
endif

program = executable('postgres_client', 'postgres_client.cpp', dependencies: [rouse_dep, libpq_dep], override_options: lightly_optimised)
initdb = find_program('initdb', required: false)
if initdb.found()
  test('postgres', find_program('test.sh'), args: [program, initdb.full_path()], suite: 'examples', timeout: 180)
endif
