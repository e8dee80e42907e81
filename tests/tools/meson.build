test('layers', find_program('layers.sh'), suite: 'tools')

if is_variable('stress_tool')
  test('stress', find_program('stress.sh'), args: stress_tool, suite: 'tools', timeout: 900, priority: 1)
endif

if is_variable('scale_tool') and find_program('gnuplot', required: wanted).found()
  test('scale', find_program('scale.sh'), args: scale_tool, suite: 'tools', timeout: 300)
endif

# qemu-user has no ptrace(), so gdb cannot start a cross build's program.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build() and find_program('gdb', required: wanted).found()
  stopped = executable('stopped_program', 'stopped_program.cpp', dependencies: rouse_dep, override_options: 'debug=true')
  test('gdb', find_program('gdb.sh'), args: stopped, suite: 'tools', timeout: 300)
endif

# A few seconds say nothing about growth, but they do try each client that vanishes, and the shutdown.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build() and is_variable('servers') and 'tls' in optional_deps
  if find_program('wrk', required: wanted).found() and find_program('openssl', required: wanted).found()
    test('soak', find_program('../../tools/soak'), args: [servers['http_server'], '--seconds', '2'], suite: 'tools', timeout: 300)
  endif
endif
