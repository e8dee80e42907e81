# Each one checks what it prints, so it is also a test.
foreach name : ['timer_future', 'own_executor', 'merge_sort', 'hedged_requests', 'pipeline']
  test(name, executable(name, name + '.cpp', dependencies: rouse_dep), suite: 'examples', timeout: 180)
endforeach
