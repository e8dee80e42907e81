# These targets are for editors that list a build's targets.
foreach command : ['format', 'lint']
  run_target(command, command: [find_program('dev'), command])
endforeach

wanted = get_option('tools')
tool_deps = [dependency('CLI11', required: wanted), dependency('fmt', required: wanted), json_dep]
foreach needed : tool_deps
  if not needed.found()
    subdir_done()
  endif
endforeach

stress_sources = [
  'stress/diagnosis.cpp',
  'stress/fairness.cpp',
  'stress/foreign.cpp',
  'stress/in_place.cpp',
  'stress/main.cpp',
  'stress/messages.cpp',
  'stress/network.cpp',
  'stress/overload.cpp',
  'stress/rounds.cpp',
  'stress/scenario.cpp',
  'stress/scheduling.cpp',
  'stress/settings.cpp',
  'stress/sharing.cpp',
  'stress/structure.cpp',
  'stress/system.cpp',
  'stress/usage.cpp',
]
# Under a sanitizer, any optimisation triples the time that the scenarios take to compile.
stress_args = get_option('b_sanitize') == 'none' ? [] : ['-DWITH_SANITIZER', '-O0']
stress_deps = [rouse_internal_dep, tool_deps]

# Each optional library has a scenario, which is built only with that library.
# Asio is slow to compile, so it must be asked for.
stressed_libraries = optional_deps
if get_option('asio').enabled()
  stressed_libraries += {'asio': dependency('boost', version: '>=1.81', include_type: 'system')}
endif
foreach name, library_dep : stressed_libraries
  stress_sources += 'stress/with_' + name + '.cpp'
  stress_args += '-DWITH_' + name.to_upper()
  stress_deps += library_dep
endforeach

stress_tool = executable(
  'rouse-stress',
  stress_sources,
  include_directories: '../tests',  # for the certificates that the tests of TLS make
  cpp_args: stress_args,
  dependencies: stress_deps,
  override_options: lightly_optimised + ['unity=on', 'unity_size=100'],
  install: true,
)

# The figures of rouse-scale would mean nothing under a sanitizer.
if get_option('b_sanitize') == 'none'
  scale_tool = executable(
    'rouse-scale',
    'scale/main.cpp',
    'scale/plot.cpp',
    'scale/sweep.cpp',
    dependencies: [workloads_dep, tool_deps],
    override_options: lightly_optimised + in_batches,
    install: true,
  )
endif
