# shellcheck shell=bash
# Configuring, building and testing one build folder.

heading() {
  printf '\n== %s\n' "$1"
}

# configure FOLDER OPTION...
configure() {
  if [[ -f $1/build.ninja ]]; then
    meson configure "$@"
  else
    meson setup "$@"
  fi
}

# The demo shares its folder and its flags with the tests, so nothing is compiled twice. On another system a newer
# compiler may have new warnings, which must not stop a demo. The tests' packages may be missing yet, and Meson would
# remember a header that it did not find, so the demo's setup must not look for them.
configure_demo() {
  local werror=false
  ! is_debian_12 || werror=true
  [[ -f build/release/build.ninja ]] ||
    meson setup build/release -Dwerror=$werror -Dtests=disabled -Dtools=disabled -Dexamples=enabled
}

# configure_sanitized FOLDER SANITIZERS OPTIMISATION. -g1 is enough for a report's file and line, and builds faster.
# Only check-all sets ROUSE_THOROUGH. It adds Asio's adapters, which take an eighth of such a build, and UBSan's checks
# of each pointer, which take a third.
configure_sanitized() {
  local asio=disabled left_out=' -fno-sanitize=null,alignment,pointer-overflow'
  [[ -z ${ROUSE_THOROUGH:-} ]] || asio=enabled left_out=
  configure "$1" -Dbuildtype=plain -Dwerror=true -Dauto_features=enabled -Dbenchmarks=disabled \
    -Db_sanitize="$2" -Db_lundef=false -Dchaos=true -Dasio=$asio \
    -Dcpp_args="$3 -g1 -fno-sanitize-recover=all$left_out"
}

# build_and_test FOLDER [MESON_TEST_ARG...]: ends with the line "N passed, N failed".
build_and_test() {
  local log=$1/meson-logs/testlog.json status=0
  meson compile -C "$1" -j "$(nproc)"
  rm -f "$log"
  meson test -C "$1" --no-rebuild --print-errorlogs "${@:2}" || status=$?
  if [[ ! -s $log ]]; then
    echo "tools/dev: no test ran" >&2
    return 1
  fi
  jq --slurp --raw-output --from-file tools/dev.d/count.jq "$log"
  return "$status"
}
