foreach page : [
  'README',
  'docs/cancellation',
  'docs/cluster',
  'docs/concurrency',
  'docs/development',
  'docs/embedding',
  'docs/fibers',
  'docs/files',
  'docs/framing',
  'docs/guide',
  'docs/observing',
  'docs/overload',
  'docs/scheduling',
  'docs/service',
  'docs/sockets',
  'docs/streams',
  'docs/subprocesses',
  'docs/sync',
  'docs/testing',
  'docs/tls',
]
  arguments = [meson.project_source_root() / page + '.md', cpp.cmd_array(), jthread_args]
  test(fs.name(page), find_program('snippets.sh'), args: arguments, suite: 'docs', timeout: 300)
endforeach
