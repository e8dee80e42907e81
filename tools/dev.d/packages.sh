# shellcheck shell=bash
# The Debian packages that each job needs. None of them starts a daemon; keep it so.

is_installed() {
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# Debian's two versions of Boost conflict, so keep the version that is installed.
boost=1.81
! is_installed libboost1.74-dev || boost=1.74

library_packages=(g++ meson ninja-build pkg-config libconcurrentqueue-dev nlohmann-json3-dev "libboost-context$boost-dev"
  liburing-dev)
program_packages=(libcli11-dev libfmt-dev wrk)
adapter_packages=(libssl-dev openssl libcurl4-openssl-dev libglib2.0-dev libuv1-dev libpq-dev python3-websockets)
test_packages=("${library_packages[@]}" "${program_packages[@]}" "${adapter_packages[@]}" doctest-dev librapidcheck-dev jq
  curl redis-tools)
# shellcheck disable=SC2034  # read by the scripts beside this one
everything_packages=("${test_packages[@]}" relacy-dev libbenchmark-dev gdb gnuplot-nox qemu-user clang-19
  libclang-rt-19-dev netcat-openbsd)
# shellcheck disable=SC2034
peer_packages=(libtbb-dev "libboost-fiber$boost-dev")

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qx 'VERSION_ID="12"' /etc/os-release
}

# Programs that are not installed go here.
unpacked=$PWD/build/programs
export PATH=$PATH:$unpacked/usr/bin:$unpacked/ruff/bin:$unpacked/clang-tidy-22/bin:$unpacked/usr/lib/postgresql/15/bin

# unpack PACKAGE: for a package that would start a daemon if it were installed.
unpack() {
  mkdir -p "$unpacked"
  rm -f "$unpacked/$1"_*.deb
  (cd "$unpacked" && { apt-get -q download "$1" || { apt_get update && apt-get -q download "$1"; }; })
  dpkg --extract "$unpacked/$1"_*.deb "$unpacked"
}

need_prometheus() {
  ! command -v prometheus >/dev/null || return 0
  if ! is_debian_12; then
    echo "There is no prometheus on the PATH, so the test that it scrapes the HTTP server is left out." >&2
    return 0
  fi
  unpack prometheus
}

need_postgres() {
  ! command -v initdb >/dev/null || return 0
  if ! is_debian_12; then
    echo "There is no initdb on the PATH, so the test of the PostgreSQL example is left out." >&2
    return 0
  fi
  # The server loads these libraries, besides those that libpq brings and those that every Debian has.
  need libicu72 libxml2
  unpack postgresql-15
}

# need_from_conda PROGRAM PACKAGE...: for a program that Debian 12 has no package of.
need_from_conda() {
  ! command -v "$1" >/dev/null || return 0
  update_from_conda "$unpacked/$1" "${@:2}"
}

# update_from_conda PREFIX PACKAGE...: makes the prefix anew, with the newest versions that fit.
update_from_conda() {
  if ! command -v micromamba >/dev/null; then
    echo "Fetching ${*:2} needs micromamba." >&2
    return 1
  fi
  micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}"
}

apt_get() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q "$@")
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That takes root, and there is no sudo. As root, run: apt-get $*" >&2
      return 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  "${apt[@]}"
}

# need PACKAGE...: installs the missing packages on Debian 12. Other systems name their packages differently, so there
# it only says what is wanted, and the build reports what is absent.
need() {
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ! is_debian_12; then
    echo "This is not Debian 12, so nothing is installed for you. You need your system's equivalents of:" >&2
    echo "  ${missing[*]}" >&2
    return 0
  fi

  echo "Installing missing packages: ${missing[*]}"
  # One unreachable third-party source fails the update, although the lists that matter may have arrived.
  apt_get update || echo "apt-get update failed; trying the package lists that are there." >&2
  apt_get install --yes --no-remove --no-install-recommends "${missing[@]}"
}
