# shellcheck shell=bash disable=SC2154  # packages.sh sets `unpacked`, `boost` and the lists
# The tests on other machines and toolchains than CI's. docs/platforms.md says what each of them covers. Each port is a
# subshell, so that its environment and its `meson` do not outlive it.

port_options=(-Dwerror=true -Dauto_features=enabled -Dbenchmarks=disabled -Dassertions=enabled)

# run_ports [PORT [MESON_TEST_ARG...]]
run_ports() {
  case ${1:-} in
    aarch64) test_aarch64 "${@:2}" ;;
    newest) test_newest "${@:2}" ;;
    libc++) test_libcxx "${@:2}" ;;
    '')
      local port
      for port in aarch64 newest libc++; do
        heading "the port $port"
        run_ports "$port"
      done
      ;;
    *)
      echo "tools/dev: there is no port '$1': choose aarch64, newest or libc++" >&2
      return 2
      ;;
  esac
}

# need_arm64_sysroot FOLDER PACKAGE...: unpacks Debian's arm64 packages and all that they depend on. apt is given a state
# of its own, so the system's architectures and packages stay as they are.
need_arm64_sysroot() {
  local state=$1.apt package
  [[ ! -f $state/unpacked || $(<"$state/unpacked") != "${*:2}" ]] || return 0
  local apt=(apt-get -q -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state"
    -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
  rm -rf "$1" "$state"
  mkdir -p "$state"/{lists,archives}/partial
  touch "$state/status"
  "${apt[@]}" update || echo "apt-get update failed; trying the package lists that have arrived." >&2
  "${apt[@]}" install --yes --download-only --no-install-recommends "${@:2}"
  for package in "$state"/archives/*.deb; do
    dpkg --extract "$package" "$1"
  done
  echo "${*:2}" >"$state/unpacked"
}

# with_qemu PROGRAM COMMAND...: runs the command where the kernel hands AArch64 programs to qemu, which the tests' scripts
# and child processes rely on. Unless PROGRAM, which is such a program, runs already, the rule for that is added in a
# namespace of the command's own.
with_qemu() {
  if "$1" --version &>/dev/null; then
    "${@:2}"
    return
  fi
  # The rule matches the start of an ELF header, and its field for the machine.
  local magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
  local mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
  # The command runs as an ordinary user, since a namespace's root has only some of the rights that tests expect of root.
  # shellcheck disable=SC2016  # the inner shell expands these
  unshare --map-root-user --mount sh -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc ||
      { echo "Running AArch64 programs takes Linux 6.7, or the package qemu-user-binfmt." >&2 && exit 1; }
    printf %s "$1" >/proc/sys/fs/binfmt_misc/register
    shift
    exec unshare --map-user=1000 --map-group=1000 "$@"' sh ":aarch64:M::$magic:$mask:$(command -v qemu-aarch64):" "${@:2}"
}

# The build is optimised, because only then does a compiler keep a thread-local's address across a fiber's switch.
test_aarch64() (
  local sysroot=$unpacked/arm64 folder=build/aarch64 triplet=aarch64-linux-gnu page_size
  local loader=$sysroot/lib/ld-linux-aarch64.so.1
  need "${everything_packages[@]}" g++-aarch64-linux-gnu
  need_arm64_sysroot "$sysroot" "libboost-context$boost-dev" libconcurrentqueue-dev nlohmann-json3-dev liburing-dev \
    libssl-dev libcurl4-openssl-dev libcli11-dev libfmt-dev doctest-dev librapidcheck-dev
  cat >"$sysroot.ini" <<INI
[binaries]
cpp = ['$triplet-g++', '--sysroot=$sysroot', '-DROUSE_UNDER_QEMU']
ar = '$triplet-ar'
strip = '$triplet-strip'
pkgconfig = 'pkg-config'

# These flags take the place of qemu's -L, which would also turn a test's "/" into the sysroot.
[built-in options]
cpp_link_args = ['-Wl,--dynamic-linker=$loader,--disable-new-dtags', '-Wl,-rpath,$sysroot/lib/$triplet:$sysroot/usr/lib/$triplet']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'

[properties]
needs_exe_wrapper = false
sys_root = '$sysroot'
pkg_config_libdir = ['$sysroot/usr/lib/$triplet/pkgconfig', '$sysroot/usr/share/pkgconfig']
boost_includedir = '$sysroot/usr/include'
boost_librarydir = '$sysroot/usr/lib/$triplet'
INI
  # This is the core of Graviton 2 and Ampere Altra. qemu's default has pointer authentication, which is slow to emulate.
  export QEMU_CPU=neoverse-n1
  # shellcheck disable=SC2317  # build.sh calls it
  meson() { with_qemu "$loader" "$(type -P meson)" "$@"; }

  [[ -f $folder/build.ninja ]] || meson setup "$folder" --cross-file "$sysroot.ini" "${port_options[@]}" \
    -Doptimization=2 -D{asio,glib,libuv,libpq}=disabled
  build_and_test "$folder" --timeout-multiplier 5 "$@"
  (($# == 0)) || return 0
  for page_size in 16384 65536; do
    heading "stacks and the memory pool, with pages of $page_size bytes"
    QEMU_PAGESIZE=$page_size build_and_test "$folder" core coro fiber guards
  done
)

# The other dependencies and the C library stay the system's.
test_newest() (
  local prefix=$unpacked/newest folder=build/newest multiarch
  need "${everything_packages[@]}"
  need_prometheus
  need_postgres
  # Meson has a prefix of its own, because its Python brings an OpenSSL that would hide the system's.
  update_from_conda "$prefix/meson" meson
  update_from_conda "$prefix/compiler" gxx_linux-64 libboost-devel
  # shellcheck disable=SC2317  # build.sh calls it
  meson() { "$prefix/meson/bin/meson" "$@"; }

  # Meson remembers the versions that it has found, so a change of any package starts a new build.
  ls "$prefix"/*/conda-meta >"$prefix/packages"
  cmp --silent "$prefix/packages" "$folder/packages" || rm -rf "$folder"
  multiarch=$(g++ -print-multiarch)
  export BOOST_ROOT=$prefix/compiler CXX="$prefix/compiler/bin/x86_64-conda-linux-gnu-g++ --sysroot=/ \
    -idirafter /usr/include/$multiarch -B/usr/lib/$multiarch"
  configure "$folder" "${port_options[@]}" -Dbuildtype=plain -Dcpp_std=c++23
  cp "$prefix/packages" "$folder"
  build_and_test "$folder" --no-suite models "$@"
)

test_libcxx() (
  local llvm=$unpacked/usr/lib/llvm-19 folder=build/libc++ package flags
  need "${everything_packages[@]}"
  need_prometheus
  need_postgres
  # Installing these would remove any other version of libc++.
  for package in libc++1-19 libc++abi1-19 libunwind-19 libunwind-19-dev libc++abi-19-dev libc++-19-dev; do
    compgen -G "$unpacked/${package}_*.deb" >/dev/null || unpack "$package"
  done
  local clang=(clang++-19 -stdlib++-isystem "$llvm/include/c++/v1" "-L$llvm/lib" "-Wl,-rpath,$llvm/lib" -Qunused-arguments)

  # Debian compiles fmt for libstdc++, so only its headers are used.
  CXX="${clang[*]} -stdlib=libc++" configure "$folder" "${port_options[@]}" -Dbuildtype=plain -Dcpp_args=-DFMT_HEADER_ONLY
  build_and_test "$folder" --no-suite models "$@"

  heading "a program that takes its flags from pkg-config"
  read -ra flags < <(PKG_CONFIG_PATH=$folder/meson-uninstalled pkg-config --cflags --libs rouse)
  "${clang[@]}" -std=c++20 examples/pipeline.cpp "${flags[@]}" -o "$folder/from_pkg_config"
  "$folder/from_pkg_config"
)
