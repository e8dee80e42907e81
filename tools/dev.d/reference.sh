# shellcheck shell=bash disable=SC2154  # packages.sh sets `boost`
# The reference in docs/reference.

# run_docs [--check]: the generator parses every public header, so it needs the headers of the adapters' libraries.
run_docs() {
  need python3-clang-19 clang-19 clang-format-19 "libboost$boost-dev" libcurl4-openssl-dev
  # Another Python may come first on the PATH, and would not find Debian's modules.
  local python=python3
  ! is_installed python3-clang-19 || python=/usr/bin/python3
  [[ ${1:-} != --check ]] || "$python" -B tests/reference/test_generate.py
  "$python" -B tools/reference/generate.py "$@" include docs/reference
}
