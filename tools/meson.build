# For editors that list a build's targets.
foreach chore : ['format', 'lint']
  run_target(chore, command: [find_program('dev'), chore])
endforeach
