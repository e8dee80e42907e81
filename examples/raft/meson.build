store_dep = declare_dependency(
  link_with: static_library('raft', 'client.cpp', 'node.cpp', dependencies: rouse_dep, override_options: in_batches),
  dependencies: [rouse_dep, cli_dep],
)
raft_node = executable('raft_node', 'main.cpp', dependencies: store_dep, override_options: lightly_optimised)
raft_sim = executable('raft_sim', 'simulation.cpp', dependencies: store_dep)

test('raft_processes', find_program('processes.py'), args: raft_node, suite: 'examples', timeout: 300)
test('raft_checker', raft_sim, args: '--test-checker', suite: 'examples')

# A seed takes a hundred times as long with sanitizers and without optimisation.
if get_option('b_sanitize') != 'none' or get_option('optimization') not in ['2', '3']
  test('raft_seeds', raft_sim, args: ['--seeds', '2'], suite: 'examples', timeout: 180)
else
  page = [meson.project_build_root(), meson.project_source_root() / 'docs/raft.md']
  test('raft_manual', find_program('../../tests/docs/commands.sh'), args: page, suite: 'examples', timeout: 180)
  test('raft_determinism', raft_sim, args: ['--check-determinism', '--seeds', '10'], suite: 'examples', timeout: 180)
  # These searches take many minutes under an emulator.
  foreach bug : meson.is_cross_build() ? [] : ['reply-before-sync', 'vote-not-stored', 'commit-by-counting', 'stale-read']
    test('raft_finds_' + bug, raft_sim, args: ['--bug', bug, '--must-fail', '--seeds', '3000'], suite: 'examples', timeout: 300)
  endforeach
endif
