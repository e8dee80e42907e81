top = meson.project_source_root()
test('links', find_program('links.py'), args: top, suite: 'docs')

# These pages have fragments, which are only compiled.
foreach page : [
  'cancellation',
  'cluster',
  'concurrency',
  'development',
  'embedding',
  'fibers',
  'files',
  'framing',
  'gcc-12',
  'observing',
  'overload',
  'scheduling',
  'sockets',
  'streams',
  'subprocesses',
  'sync',
  'tasks',
  'testing',
  'tls',
]
  arguments = [top / 'docs' / page + '.md', cpp.cmd_array(), jthread_args]
  test(page, find_program('snippets.sh'), args: arguments, suite: 'docs', timeout: 300)
endforeach

# These pages have whole programs, which are built and run as the page says.
if not (find_program('nc', required: wanted).found() and find_program('pkg-config', required: wanted).found())
  subdir_done()
endif
commands = find_program('commands.sh')
follow = {
  'env': {'COMPILER': ' '.join(cpp.cmd_array() + get_option('cpp_args') + get_option('cpp_link_args'))},
  'depends': rouse_lib,
  'suite': 'docs',
  'timeout': 300,
}
build = meson.project_build_root()
test('README', commands, args: [build, top / 'README.md', files('readme_server.md')], kwargs: follow)
foreach page : ['tutorial', 'recipes/bounded-fan-out', 'recipes/graceful-shutdown', 'recipes/testing-a-timeout']
  test(fs.name(page), commands, args: [build, top / 'docs' / page + '.md'], kwargs: follow)
endforeach
if 'tls' in optional_deps and find_program('openssl', required: wanted).found()
  test('tls-client', commands, args: [build, top / 'docs/recipes/tls-client.md'], kwargs: follow)
endif
if is_variable('initdb') and initdb.found()
  arguments = [initdb.full_path(), commands.full_path(), build, top / 'docs/recipes/database-call.md']
  test('database-call', find_program('with_postgres.sh'), args: arguments, kwargs: follow)
endif
