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

stress_tool = executable(
  'rouse-stress',
  'stress/fairness.cpp',
  'stress/in_place.cpp',
  'stress/main.cpp',
  'stress/rounds.cpp',
  'stress/scenario.cpp',
  'stress/scheduling.cpp',
  'stress/sharing.cpp',
  'stress/structure.cpp',
  dependencies: [rouse_internal_dep, tool_deps],
  override_options: lightly_optimised + in_batches,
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
