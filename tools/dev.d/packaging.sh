# shellcheck shell=bash disable=SC2154  # packages.sh sets the lists
# Uses the library as its users do, from outside the checkout.

# in_sandbox COMPILER SCRIPT [ARG]: runs a script of tests/packaging on a fresh copy of the release archive in $scratch.
# It shows the script's commands, and the rest of its output only if the script fails.
in_sandbox() {
  local folder copy status=0 started=$SECONDS
  folder=$(mktemp --directory --tmpdir="$scratch")
  copy="$folder/home folder/rouse"
  mkdir -p "$copy"
  tar --extract --strip-components=1 --directory "$copy" --file "$scratch"/build/meson-dist/rouse-*.tar.gz
  commit_all "$copy"
  tests/packaging/sandbox.sh "$folder" "$scratch/cache" "$1" "tests/packaging/$2" "${@:3}" &>"$folder.log" || status=$?
  if ((status == 0)); then
    printf '\n== %s: %d s\n%s\n' "$*" $((SECONDS - started)) "$(grep '^\$ ' "$folder.log")"
  else
    printf '\n== %s: FAILED\n%s\n' "$*" "$(<"$folder.log")"
  fi
  return "$status"
}

commit_all() {
  git -C "$1" init --quiet --initial-branch main
  git -C "$1" config user.name rouse
  git -C "$1" config user.email rouse@localhost
  git -C "$1" add .
  git -C "$1" commit --quiet --no-gpg-sign --no-verify --message "The current files"
}

# run_packaging [COMPILER]: COMPILER stands in for g++ in the manual's commands.
run_packaging() (
  compiler=${1:-g++}
  need "${library_packages[@]}" ccache clang-19 cmake dpkg-dev git make python3 libcurl4-openssl-dev libssl-dev
  scratch=$(mktemp -d)
  # The kernel leaves a folder without permissions beside an overlay.
  trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT

  # A release archive of the files as they are now, committed or not.
  mkdir "$scratch/rouse" "$scratch/cache"
  cp -r .ci .gitignore README.md meson.build meson_options.txt benchmarks docs examples include src tests tools "$scratch/rouse"
  commit_all "$scratch/rouse"
  meson setup "$scratch/build" "$scratch/rouse" -Dauto_features=disabled >/dev/null
  meson dist -C "$scratch/build" --no-tests --formats gztar

  # The first script fills the cache for the scripts that follow.
  in_sandbox "$compiler" manual.sh static
  if [[ $compiler != g++ ]]; then
    in_sandbox "$compiler" manual.sh shared
    exit
  fi
  in_sandbox g++ linking.sh && in_sandbox g++ optional_libraries.sh &
  first=$!
  {
    in_sandbox g++ manual.sh shared
    in_sandbox g++ manual_guards.sh
    in_sandbox g++ cmake_package.sh
  } &
  status=0
  wait $! || status=1
  wait $first || status=1
  ((status == 0)) && echo "packaging: works"
)

check_headers() {
  local standard
  for standard in c++20 c++23; do
    find include -name '*.hpp' -printf '%P\n' |
      xargs -P "$(nproc)" -I HEADER g++ -std=$standard -Wall -Wextra -Wpedantic -Werror -fsyntax-only -Iinclude \
        -include HEADER -x c++ /dev/null
  done
}
