#!/usr/bin/env bash
# usage: prometheus.sh HTTP_SERVER
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/common.sh"

start "$1" --workers 2 --histograms
curl --silent --fail "http://127.0.0.1:$port/metrics" >"$scratch/metrics"
promtool check metrics <"$scratch/metrics"

cat >"$scratch/prometheus.yml" <<EOF
scrape_configs:
  - job_name: rouse
    scrape_interval: 1s
    static_configs:
      - targets: ['127.0.0.1:$port']
EOF
prometheus --config.file "$scratch/prometheus.yml" --storage.tsdb.path "$scratch/data" \
  --web.listen-address 127.0.0.1:0 2>"$scratch/log" &
prometheus_pid=$!

# await COMMAND...: repeats the command until it has output, and prints that output.
await() {
  until "$@" | grep .; do
    kill -0 "$prometheus_pid" || { cat "$scratch/log" >&2 && return 1; }
    sleep 0.2
  done
}

query() {
  curl --silent --get --data-urlencode "query=$1" "http://$address/api/v1/query" | jq -rR 'fromjson? | .data.result[].value[1]'
}

address=$(await sed -n 's/.*msg="Listening on" address=\([0-9.:]*\).*/\1/p' "$scratch/log")
expect "Prometheus has scraped both workers" 2 "$(await query 'count(rouse_worker_polls_total)')"
expect "Prometheus can use the histograms" 1 "$(await query 'histogram_quantile(0.5, rouse_poll_duration_seconds_bucket) > bool 0')"
stop
