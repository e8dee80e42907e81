# shellcheck shell=bash disable=SC2154  # packages.sh sets `unpacked` and the lists
# <rouse/asio.hpp> is compiled with the user's Boost, and Asio changes with each release. Debian's Boost is the oldest
# that the header supports, so this tries the other end.

# check_newest_boost: builds and runs the suite `asio` with conda-forge's newest Boost.
check_newest_boost() {
  local prefix=$unpacked/boost folder=build/newest_boost
  need "${test_packages[@]}"
  if ! command -v micromamba >/dev/null; then
    echo "Testing with the newest Boost needs micromamba, to fetch it." >&2
    return 1
  fi
  rm -rf "$prefix" "$folder" # Meson would remember the version that it found last time.
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge libboost-devel
  grep -m1 '^#define BOOST_LIB_VERSION' "$prefix/include/boost/version.hpp"
  BOOST_ROOT=$prefix configure "$folder" -Dbuildtype=plain -Dwerror=true -Dauto_features=enabled -Dbenchmarks=disabled \
    -Dassertions=enabled -Dcpp_args=-O0
  meson compile -C "$folder" -j "$(nproc)" asio_tests chat_server
  meson test -C "$folder" --no-rebuild --print-errorlogs --suite asio
}
