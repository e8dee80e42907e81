#!/usr/bin/env bash
# Checks that each build system gives users the link flags that they need, even from unusual folders. Runs in
# sandbox.sh.
set -Eeuo pipefail
trap 'echo "linking.sh:$LINENO failed: $BASH_COMMAND"' ERR

users=$PWD/tests/packaging
prefix="$HOME/a prefix"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig

# install_as KIND [OPTION...]
install_as() {
  rm -rf "$prefix"
  meson configure build/lib "-Ddefault_library=$1" "${@:2}"
  meson install -C build/lib --quiet
}

# link COMPILER_ARG...: the quoting that pkg-config prints is for xargs.
link() {
  pkg-config --libs rouse | xargs g++ "$@" "-Wl,-rpath,$prefix/lib"
}

# flags_are EXPECTED PKG_CONFIG_ARG...
flags_are() {
  diff <(echo "$1") <(pkg-config --define-variable=prefix=/p "${@:2}" rouse | xargs)
}

# The program uses each of the library's dependencies, and the host sees one runtime from two shared libraries.
use_by_pkg_config() {
  link ~/user.o -o ~/user
  version=$(~/user)
  [[ $version == "$(pkg-config --modversion rouse)" ]]
  link -shared ~/first.o -o ~/libfirst.so
  link -shared ~/second.o -o ~/libsecond.so
  link ~/host.o ~/libfirst.so ~/libsecond.so -o ~/host
  ~/host
}

unload_by_each_build_system() {
  link -shared ~/unloaded.o "-Wl,--version-script=$users/unloading/exports.map" -o ~/libplugin.so
  ~/unload ~/libplugin.so

  rm -rf ~/by-*
  cmake -S "$users/unloading" -B ~/by-cmake "-DCMAKE_PREFIX_PATH=$prefix"
  cmake --build ~/by-cmake
  ~/unload ~/by-cmake/libplugin.so

  meson setup ~/by-meson "$users/unloading"
  meson compile -C ~/by-meson
  ~/unload ~/by-meson/libplugin.so
}

compile() {
  g++ -std=c++20 -Wall -Wextra -Wpedantic -Werror -fPIC -fvisibility=hidden "-I$prefix/include" -c "$users/$1" "${@:2}"
}

echo '$ Boost in its usual place'
meson setup build/lib -Dauto_features=disabled "--prefix=$prefix" --libdir=lib
install_as static
flags_are '-I/p/include -pthread' --cflags
flags_are '-L/p/lib -lrouse -pthread -Wl,-z,nodelete -lboost_context' --libs
flags_are '' --print-requires --print-requires-private

compile user.cpp -o ~/user.o
compile host.cpp -o ~/host.o
compile plugin.cpp -o ~/first.o
compile plugin.cpp -DSECOND -o ~/second.o
compile unloading/plugin.cpp -o ~/unloaded.o
g++ "$users/unloading/host.cpp" -o ~/unload
use_by_pkg_config

echo '$ without -z nodelete, the host sees the plugin unloaded'
g++ -shared ~/unloaded.o "$prefix/lib/librouse.a" -lboost_context "-Wl,--version-script=$users/unloading/exports.map" \
  -o ~/libplugin.so
status=0
~/unload ~/libplugin.so >~/output || status=$?
# When the thread that used the plugin ends, it may crash the host before the host's output is flushed.
((status == 139)) || grep unmapped ~/output

echo '$ both kinds of library'
install_as both
flags_are '-I/p/include -pthread -L/p/lib -lrouse -pthread' --cflags --libs
pkg-config --static --libs rouse | xargs g++ -static ~/user.o -o ~/user
~/user

echo '$ a relocatable installation, staged in DESTDIR and moved'
DESTDIR=~/stage install_as static -Dpkgconfig.relocatable=true --prefix=/opt/rouse
mv ~/stage/opt/rouse "$prefix"
pkg-config --cflags --libs rouse | xargs g++ -std=c++20 -shared -fPIC -Wl,--no-undefined "$users/unloading/plugin.cpp" \
  -o ~/libplugin.so

echo '$ a sanitizer'
meson setup build/sanitized -Dauto_features=disabled -Db_sanitize=thread
pkg-config --libs build/sanitized/meson-uninstalled/rouse-uninstalled.pc | grep -e -fsanitize=thread
grep 'LINK_OPTIONS.*-fsanitize=thread' build/sanitized/src/packaging/rouse-config.cmake

echo '$ Boost in a folder of its own, and nowhere else'
boost="$HOME/my boost"
mkdir -p "$boost/lib"
usual=$(dirname "$(g++ -print-file-name=libboost_context.so)")
cp --no-dereference "$usual"/libboost_context.* "$boost/lib"
find "$usual" -maxdepth 1 -type f -name 'libboost_context.*' -exec mount --bind /dev/null {} \;
export BOOST_INCLUDEDIR=/usr/include BOOST_LIBRARYDIR=$boost/lib
rm -r build/lib
meson setup build/lib -Dauto_features=disabled "--prefix=$prefix" --libdir=lib
for kind in static shared; do
  install_as $kind
  use_by_pkg_config
  unload_by_each_build_system
done
readelf --dynamic ~/user | grep 'librouse\.so\.[0-9]'

echo '$ a subproject'
rm -r "$prefix"
# These are the manual's folders and options, so that ccache has the objects.
cp -r "$users/unloading" ~/hello
git clone --quiet . ~/hello/subprojects/rouse
cd ~/hello
meson setup build/subproject --buildtype=release
meson compile -C build/subproject
~/unload build/subproject/libplugin.so
[[ $(ls build/subproject/subprojects/rouse) == src ]]

echo '$ an optional library in a subproject, only when it is enabled'
if meson introspect --targets build/subproject | grep -o rouse-curl; then false; fi
echo "executable('fetch', 'fetch.cpp', dependencies: dependency('rouse-curl'))" >>meson.build
printf '#include <rouse/curl.hpp>\nint main() { const rouse::Curl curl; }\n' >fetch.cpp
meson configure build/subproject -Drouse:curl=enabled
meson compile -C build/subproject
build/subproject/fetch
