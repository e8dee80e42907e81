#!/usr/bin/env bash
# The CMake package behaves as a package that CMake generated would. Runs in sandbox.sh.
# shellcheck disable=SC2016  # the variables in single quotes are CMake's
set -Eeuo pipefail
trap 'echo "cmake_package.sh:$LINENO failed: $BASH_COMMAND"' ERR

root="$HOME/a root"
meson setup build/lib -Dauto_features=disabled -Dio_uring=enabled -Dcurl=enabled "--prefix=$root/usr" --libdir=lib
meson install -C build/lib --quiet
mkdir ~/project
languages=CXX

# configure CODE [CMAKE_ARG...]: runs CODE in a project of `languages`, with a fresh search. The output is also in
# ~/output.
configure() {
  cat >~/project/CMakeLists.txt <<EOF
cmake_minimum_required(VERSION 3.19)
project(user $languages)
macro(expect)
  if(NOT (\${ARGN}))
    message(FATAL_ERROR "Expected \${ARGN}")
  endif()
endmacro()
$1
EOF
  cmake -Werror=dev -S ~/project -B ~/project/"$languages" -U 'rouse_*' -U 'CMAKE_DISABLE_*' \
    "-DCMAKE_PREFIX_PATH=$root/usr" "${@:2}" 2>&1 | tee ~/output
}

# finds_in PREFIX SEARCHED: the target's library and headers exist, and the headers are under PREFIX.
finds_in() {
  configure "find_package(rouse REQUIRED)
    get_target_property(headers rouse::rouse INTERFACE_INCLUDE_DIRECTORIES)
    get_target_property(library rouse::rouse LOCATION)
    expect(headers STREQUAL \"$1/include\" AND EXISTS \${library})" "-DCMAKE_PREFIX_PATH=$2"
}

# is_not_found REASON [FIND_PACKAGE_ARGS [CMAKE_ARG...]]: only REQUIRED stops the run, and only QUIET hides the reason.
is_not_found() {
  local absent='expect(NOT rouse_FOUND AND NOT TARGET rouse::rouse)'
  configure "find_package(rouse QUIET ${2:-})
    $absent" "${@:3}"
  if grep -i 'rouse\|warning' ~/output; then false; fi
  configure "find_package(rouse ${2:-})
    $absent" "${@:3}"
  tr -s ' \n' ' ' <~/output | grep "$1"
  if configure "find_package(rouse REQUIRED ${2:-})" "${@:3}"; then false; fi
}

echo '$ versions, ranges and pointer sizes'
languages=NONE configure "include(\"$PWD/tests/packaging/versions.cmake\")" "-DOURS=$root/usr/lib/cmake/rouse"

echo '$ searching again, in other scopes, and what a search leaves behind'
mkdir ~/project/inner
echo 'find_package(rouse REQUIRED)' >~/project/inner/CMakeLists.txt
configure 'add_subdirectory(inner)
  set(libdir mine)
  set(before "")
  get_cmake_property(before VARIABLES)
  find_package(rouse REQUIRED OPTIONAL_COMPONENTS absent)
  get_cmake_property(added VARIABLES)
  list(REMOVE_ITEM added ${before})
  list(FILTER added EXCLUDE REGEX "^rouse_(FOUND|CONFIG|CONSIDERED_.*|VERSION.*)$")
  expect(NOT added AND libdir STREQUAL mine AND NOT rouse_absent_FOUND)
  find_package(rouse QUIET COMPONENTS absent)
  expect(NOT rouse_FOUND)
  find_package(rouse REQUIRED)
  expect(rouse_FOUND AND TARGET rouse::rouse)'

echo '$ an optional library is a component'
configure 'find_package(rouse REQUIRED)
  expect(NOT TARGET rouse::curl AND NOT TARGET CURL::libcurl)
  find_package(rouse REQUIRED COMPONENTS curl)
  find_package(rouse REQUIRED COMPONENTS curl)
  expect(rouse_curl_FOUND AND TARGET rouse::curl)'
configure 'find_package(rouse REQUIRED OPTIONAL_COMPONENTS curl)
  expect(NOT rouse_curl_FOUND AND NOT TARGET rouse::curl)
  find_package(rouse QUIET COMPONENTS curl)
  expect(NOT rouse_FOUND AND rouse_NOT_FOUND_MESSAGE MATCHES "needs the package CURL")' -DCMAKE_DISABLE_FIND_PACKAGE_CURL=ON

echo '$ searches that fail'
is_not_found 'no component "absent"' 'COMPONENTS absent'
is_not_found 'needs the package Threads' '' -DCMAKE_DISABLE_FIND_PACKAGE_Threads=ON
is_not_found 'Install Boost.Context' '' -DCMAKE_FIND_ROOT_PATH=/nowhere -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY
rm -r ~/project/CXX
languages=NONE is_not_found 'enables the language CXX'
for file in lib/librouse.a include/rouse; do
  mv "$root/usr/$file" ~/aside
  is_not_found "$file.* does not exist"
  mv ~/aside "$root/usr/$file"
done

echo '$ links, and a moved installation'
ln -s usr/lib "$root/lib"
finds_in "$root/usr" "$root"
mv "$root" ~/moved
finds_in ~/moved/usr ~/moved/usr
finds_in ~/moved/usr ~/moved
mv ~/moved/usr/lib ~/other-disk
ln -s ~/other-disk ~/moved/usr/lib
finds_in ~/moved/usr ~/moved/usr
mv ~/moved "$root"
finds_in "$root/usr" "$root"
