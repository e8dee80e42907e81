#!/usr/bin/env bash
# usage: stress.sh PROGRAM
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"

for workers in 1 2 8; do
  "$1" --seconds 4 --workers "$workers" --seed "${workers}000" --patience 120 --json "$scratch/result.json"
  expect "it passes on $workers worker(s)" true "$(jq '.passed and .rounds > 0 and .tasks > 0' "$scratch/result.json")"
done
expect "it samples its memory, threads and descriptors" true \
  "$(jq '[.resident_kilobytes, .threads, .descriptors] | map(length) | unique | length == 1 and .[0] > 0' "$scratch/result.json")"
scenarios=$("$1" --list | cut -d' ' -f1)
expect "it lists every scenario" "$(jq -r '.runs | keys_unsorted[]' "$scratch/result.json")" "$scenarios"
for scenario in $scenarios; do
  "$1" --seconds 0.001 --workers 4 --seed 1 --patience 120 --only "$scenario" --json "$scratch/result.json"
  expect "it runs only $scenario" "$scenario" "$(jq -r '.runs | to_entries[] | select(.value > 0).key' "$scratch/result.json")"
done

"$1" --seed 5 --workers 1 --seconds 60 --json "$scratch/result.json" >"$scratch/said" &
until child=$(<"/proc/$!/task/$!/children") && [[ -n $child ]]; do sleep 0.01; done
kill -KILL "${child% }"
status=0
wait $! || status=$?
expect "a crash is a failure" "1 it was ended by signal 9" "$status $(jq -r .failure.cause "$scratch/result.json")"
expect "the failure says how to repeat it" 1 "$(grep -c -- '--workers 1 --seed [0-9]* --same-mix' "$scratch/said")"

# No round of timers ends within a millisecond. An ignored SIGCHLD is inherited, and must not hide the child's status.
fails_with "it hangs" env --ignore-signal=CHLD "$1" --seconds 60 --only timers --patience 0.001

fails_with "--workers" "$1" --workers 0
fails_with "--seconds" "$1" --seconds nan
fails_with "--seed" "$1" --seed -1
fails_with "nonsense" "$1" --only nonsense
fails_with "No such file" "$1" --json "$scratch/absent/result.json"
