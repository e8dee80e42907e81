# shellcheck shell=bash disable=SC2154  # packages.sh sets the lists
# The long runs of docs/stress.md.

# run_soak [MINUTES]: rouse-stress gets the minutes, in twelve equal runs, and the HTTP example a third as many.
run_soak() {
  local minutes=${1:-60} build workers
  if [[ ! $minutes =~ ^[1-9][0-9]{0,3}$ ]]; then
    echo "tools/dev: soak takes a number of minutes from 1 to 9999, not '$minutes'" >&2
    return 2
  fi
  need "${everything_packages[@]}" llvm-19
  need_prometheus
  need_postgres
  configure build/release -Dwerror=true -Dauto_features=enabled -Dtests=enabled -Dtools=enabled
  ROUSE_THOROUGH=1 configure_sanitized build/asan address,undefined -O0
  ROUSE_THOROUGH=1 CXX=clang++-19 configure_sanitized build/tsan thread -O1
  for build in release asan tsan; do
    meson compile -C "build/$build" -j "$(nproc)" rouse-stress
    for workers in 1 2 8 64; do
      heading "rouse-stress in build/$build, on $workers worker(s)"
      UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1 \
        "build/$build/tools/rouse-stress" --seconds $((minutes * 5)) --workers $workers --patience 300
    done
  done
  heading "examples/http_server, with TLS and clients that vanish"
  meson compile -C build/release http_server
  tools/soak build/release/examples/http_server --seconds $((minutes * 20))
}
