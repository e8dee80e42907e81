#!/usr/bin/env bash
# usage: scale.sh PROGRAM
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"
out="$scratch/it's here"

"$1" --quick --repeats 1 --workers "$(($(nproc) + 1)),1" --out "$out"
expect "each workload is measured" 7 "$(jq '[.workloads[].points | select(.[0].speed_up == 1 and .[1].median_ns > 0)] | length' "$out/results.json")"
expect "too many workers are marked" "[false,true]" "$(jq -c '[.workloads[0].points[].oversubscribed]' "$out/results.json")"
expect "percentiles rise" "[true]" "$(jq -c '[.latency.points[] | 0 < .p50_ns and .p50_ns <= .p99_ns and .p99_ns <= .p999_ns] | unique' "$out/results.json")"
expect "each workload has a plot with the ideal line" 7 "$(grep -l '>ideal<' "$out"/*.svg | wc -l)"
expect "the latency has a plot" yes "$(grep -q '>99.9th<' "$out/latency.svg" && echo yes)"

fails_with "install gnuplot" env PATH=/absent "$1" --quick --repeats 1 --workers 1 --only yield --out "$out"
fails_with "--workers" "$1" --workers 1,0
fails_with "Not a directory" "$1" --out /dev/null/results
