# shellcheck shell=bash disable=SC2154  # packages.sh sets the lists
# The comparison with other runtimes.

peers=build/peers

# build_peer NAME LINK_FLAG...
build_peer() {
  [[ $peers/bin/$1 -nt benchmarks/peers/cpp/$1.cpp ]] ||
    g++ -std=c++20 -O3 -DNDEBUG -pthread "benchmarks/peers/cpp/$1.cpp" -o "$peers/bin/$1" "${@:2}"
}

build_tokio_peer() {
  local source=()
  # Use Debian's own copy of the crates, if it is installed.
  if compgen -G '/usr/share/cargo/registry/tokio-1*' >/dev/null; then
    source=(--offline --config 'source.crates-io.replace-with="debian"'
      --config 'source.debian.directory="/usr/share/cargo/registry"')
  fi
  cp --recursive --update benchmarks/peers/tokio "$peers" # cargo writes beside the manifest
  cargo build --quiet --release --manifest-path "$peers/tokio/Cargo.toml" "${source[@]}"
  cp "$peers/tokio/target/release/peer-tokio" "$peers/bin/tokio"
}

macro_of() {
  g++ -E -P -include "$1" -x c++ - <<<"$2" | tail -n 1
}

name_versions() {
  g++ --version | sed -n 1p
  echo "Tokio $(sed -n '/^name = "tokio"/{n;s/version = //p}' "$peers/tokio/Cargo.lock" | tr -d '"'), $(rustc --version)"
  go version
  echo "Boost $(macro_of boost/version.hpp BOOST_LIB_VERSION | tr -d '"' | tr _ .)"
  echo "oneTBB $(macro_of tbb/version.h TBB_VERSION_MAJOR.TBB_VERSION_MINOR | tr -d ' ')"
  echo "$(nproc) CPUs:$(sed -n '/^model name/{s/.*://p;q}' /proc/cpuinfo), Linux $(uname -r)"
}

run_compare() {
  need "${library_packages[@]}" "${program_packages[@]}" "${peer_packages[@]}" librust-tokio-dev python3
  command -v go >/dev/null || need golang-go
  command -v cargo >/dev/null || need cargo
  configure_demo
  meson compile -C build/release rouse-yardstick

  mkdir -p "$peers/bin"
  build_tokio_peer
  CGO_ENABLED=0 go build -o "$peers/bin/go" benchmarks/peers/go/*.go
  build_peer tbb -ltbb
  build_peer asio
  build_peer boost_fiber -lboost_fiber -lboost_context
  build_peer bare_epoll

  heading "versions"
  name_versions
  heading "rouse's figure, and its ratio to each peer's; lower is better"
  benchmarks/peers/compare --contender build/release/benchmarks/rouse-yardstick --peers "$peers/bin" "$@"
}
