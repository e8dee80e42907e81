#!/usr/bin/env bash
# Each optional library installs, static and shared, and a program that uses it builds and runs with pkg-config, CMake
# and Meson. Runs in sandbox.sh.
set -Eeuo pipefail
trap 'echo "optional_libraries.sh:$LINENO failed: $BASH_COMMAND"' ERR

users=$PWD/tests/packaging/optional
prefix="$HOME/a prefix"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig

meson setup build/lib -Dauto_features=disabled -Dio_uring=enabled -Dcurl=enabled -Dtls=enabled "--prefix=$prefix" --libdir=lib
for kind in static shared; do
  echo "\$ $kind"
  rm -rf "$prefix" ~/by-*
  meson configure build/lib "-Ddefault_library=$kind"
  meson install -C build/lib --quiet

  cmake -S "$users" -B ~/by-cmake "-DCMAKE_PREFIX_PATH=$prefix"
  cmake --build ~/by-cmake
  meson setup ~/by-meson "$users"
  meson compile -C ~/by-meson
  mkdir ~/by-pkg-config
  for name in curl tls; do
    pkg-config --cflags "rouse-$name" | xargs g++ -std=c++20 -c "$users/$name.cpp" -o ~/object.o
    pkg-config --libs "rouse-$name" | xargs g++ ~/object.o "-Wl,-rpath,$prefix/lib" -o ~/by-pkg-config/$name
    for system in pkg-config cmake meson; do
      ~/by-$system/$name
      [[ $kind == static ]] || readelf --dynamic ~/by-$system/$name | grep "librouse-$name\.so"
    done
  done
done
