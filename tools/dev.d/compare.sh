# shellcheck shell=bash disable=SC2154  # packages.sh sets the lists
# The comparison with other runtimes.

peers=build/peers

# build_peer NAME LINK_FLAG...
build_peer() {
  [[ $peers/bin/$1 -nt benchmarks/peers/cpp/$1.cpp ]] ||
    g++ -std=c++20 -O3 -DNDEBUG -pthread "benchmarks/peers/cpp/$1.cpp" -o "$peers/bin/$1" "${@:2}"
}

# build_tokio_peer CARGO_TARGET NAME
build_tokio_peer() {
  local source=()
  # Use Debian's own copy of the crates, if it is installed.
  if compgen -G '/usr/share/cargo/registry/tokio-1*' >/dev/null; then
    source=(--offline --config 'source.crates-io.replace-with="debian"'
      --config 'source.debian.directory="/usr/share/cargo/registry"')
  fi
  cp --recursive --update benchmarks/peers/tokio "$peers" # cargo writes beside the manifest
  cargo build --quiet --release --bin "$1" --manifest-path "$peers/tokio/Cargo.toml" "${source[@]}"
  cp "$peers/tokio/target/release/$1" "$peers/bin/$2"
}

# build_go_peer NAME
build_go_peer() {
  CGO_ENABLED=0 go build -o "$peers/bin/$1" "benchmarks/peers/$1"/*.go
}

# prepare_peers PACKAGE...
prepare_peers() {
  need "${library_packages[@]}" "${program_packages[@]}" librust-tokio-dev python3 "$@"
  command -v go >/dev/null || need golang-go
  command -v cargo >/dev/null || need cargo
  configure_demo
  mkdir -p "$peers/bin"
}

macro_of() {
  g++ -E -P -include "$1" -x c++ - <<<"$2" | tail -n 1
}

name_versions() {
  g++ --version | sed -n 1p
  echo "Tokio $(sed -n '/^name = "tokio"/{n;s/version = //p}' "$peers/tokio/Cargo.lock" | tr -d '"'), $(rustc --version)"
  go version
  echo "$(nproc) CPUs:$(sed -n '/^model name/{s/.*://p;q}' /proc/cpuinfo), Linux $(uname -r)"
}

run_compare() {
  prepare_peers "${peer_packages[@]}"
  meson compile -C build/release rouse-yardstick
  build_tokio_peer peer-tokio tokio
  build_go_peer go
  build_peer tbb -ltbb
  build_peer asio
  build_peer boost_fiber -lboost_fiber -lboost_context
  build_peer bare_epoll

  heading "versions"
  name_versions
  echo "Boost $(macro_of boost/version.hpp BOOST_LIB_VERSION | tr -d '"' | tr _ .)"
  echo "oneTBB $(macro_of tbb/version.h TBB_VERSION_MAJOR.TBB_VERSION_MINOR | tr -d ' ')"
  heading "rouse's figure, and its ratio to each peer's; lower is better"
  benchmarks/peers/compare --contender build/release/benchmarks/rouse-yardstick --peers "$peers/bin" "$@"
}

run_service() {
  prepare_peers gnuplot-nox
  meson compile -C build/release http_server open-load
  build_tokio_peer tokio_http tokio_http
  build_go_peer go_http

  heading "versions"
  name_versions
  heading "latency in an open loop; in brackets, rouse's figure over the peer's"
  rm -f build/service.dat
  benchmarks/peers/service --example build/release/examples/http_server --generator build/release/benchmarks/open-load \
    --peers "$peers/bin" --data build/service.dat "$@"
  [[ -f build/service.dat ]] || return 0 # --help measures nothing
  [[ " $* " != *" --yielding "* ]] || return 0 # the plot is of the handler that does not yield
  (cd docs && gnuplot service.gp)
  echo "The plot is in docs/service.svg"
}
