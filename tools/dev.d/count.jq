# Sums up Meson's test log. A doctest program counts as its cases, any other test as one.

def doctest_cases:
  [.stdout // "" | capture("test cases: +[0-9]+ \\| +(?<passed>[0-9]+) passed \\| +(?<failed>[0-9]+) failed"; "g")]
  | last // empty
  | map_values(tonumber);

def counts:
  if .result == "SKIP" then {passed: 0, failed: 0}
  elif .result == "OK" or .result == "EXPECTEDFAIL" then {passed: (doctest_cases.passed // 1), failed: 0}
  # A program can fail although none of its cases has failed: by a hang, or by a sanitizer's report at exit.
  else {passed: (doctest_cases.passed // 0), failed: ([doctest_cases.failed, 1] | max)}
  end;

map(counts) | "\(map(.passed) | add) passed, \(map(.failed) | add) failed"
