# shellcheck shell=bash disable=SC2154  # packages.sh sets the lists
# Uses the library as its users do, from outside the checkout. It is built unoptimised, which is quicker.

# use_installation PREFIX: by pkg-config and by CMake, and from two shared libraries at once.
use_installation() {
  local flags
  heading "$1"
  export PKG_CONFIG_PATH=$PWD/$1/lib/pkgconfig LD_LIBRARY_PATH=$PWD/$1/lib:$PWD
  # Without -r, read undoes the backslashes by which pkg-config protects spaces in a path.
  # shellcheck disable=SC2162
  read -a flags < <(pkg-config --cflags --libs rouse)
  if [[ ! -e user.o ]]; then
    local compile=(g++ -std=c++20 -Wall -Wextra -Wpedantic -Werror -fPIC -fvisibility=hidden "-I$1/include" -c)
    printf '%s\n' users/{user,host,plugin}.cpp "users/plugin.cpp -DSECOND -o second.o" | xargs -P "$(nproc)" -L1 "${compile[@]}"
  fi
  g++ user.o "${flags[@]}" -o user
  [[ $(./user) == "$(pkg-config --modversion rouse)" ]]

  g++ -shared plugin.o "${flags[@]}" -o libfirst.so
  g++ -shared second.o "${flags[@]}" -o libsecond.so
  g++ host.o -L. -lfirst -lsecond "${flags[@]}" -o host
  ./host

  cmake -S users/cmake -B "$1/cmake" -DCMAKE_PREFIX_PATH="$PWD/$1" --log-level=WARNING
  cmake --build "$1/cmake"
  "$1/cmake/user"
}

run_packaging() (
  need "${library_packages[@]}" cmake git xz-utils
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cp -r tests/packaging "$scratch/users"
  # A repository of the files as they are now, committed or not.
  mkdir "$scratch/rouse"
  cp -r README.md meson.build meson_options.txt benchmarks docs examples include src tests tools "$scratch/rouse"
  cd "$scratch" || return
  git -C rouse init --quiet --initial-branch main
  git -C rouse add .
  git -C rouse -c user.name=rouse -c user.email=rouse@localhost commit --quiet --message "The current files"

  meson setup rouse/build rouse -Dauto_features=disabled >/dev/null
  meson dist -C rouse/build --no-tests
  tar --extract --file rouse/build/meson-dist/rouse-*.tar.xz
  meson setup build rouse-*/ -Dauto_features=disabled -Dwerror=true -Doptimization=0 --libdir=lib >/dev/null
  for kind in static shared; do
    meson configure build -Ddefault_library=$kind --prefix="$PWD/$kind"
    meson install -C build --quiet
    use_installation $kind
  done
  readelf --dynamic user | grep 'librouse\.so\.[0-9]'

  heading "as a subproject"
  unset PKG_CONFIG_PATH LD_LIBRARY_PATH
  cp users/user.cpp users/subproject
  mkdir users/subproject/subprojects
  printf '[wrap-git]\nurl = file://%s\nrevision = main\n[provide]\ndependency_names = rouse\n' "$PWD/rouse" \
    >users/subproject/subprojects/rouse.wrap
  meson setup parent users/subproject --buildtype=plain --force-fallback-for=rouse >/dev/null
  meson compile -C parent
  parent/user
  [[ -z $(find parent/subprojects/rouse -maxdepth 1 -name tests -o -name tools -o -name examples -o -name benchmarks) ]]
  echo "packaging: works"
)

check_headers() {
  local standard
  for standard in c++20 c++23; do
    find include -name '*.hpp' -printf '%P\n' |
      xargs -P "$(nproc)" -I HEADER g++ -std=$standard -Wall -Wextra -Wpedantic -Werror -fsyntax-only -Iinclude \
        -include HEADER -x c++ /dev/null
  done
}
