# shellcheck shell=bash disable=SC2154  # packages.sh sets the lists
# clang-tidy spends most of its time parsing the standard headers, so it gets many files at once, as one generated unit.
# Versions before 22 also run each check on those headers, which takes three times as long.

lint_build=build/lint

# group_of FILE: prints the name of the file's group. The files of a group share a unit and compiler flags.
group_of() {
  case $1 in
    include/*) echo src ;;
    tests/compile/*) ;; # these files are wrong on purpose, and so are in no group
    # The models replace a header of the library, and tests/support holds doctest's implementation.
    tests/models/* | tests/support/*) cut -d/ -f1,2 <<<"$1" ;;
    benchmarks/peers/*) echo benchmarks/peers ;; # the peers have their own .clang-tidy
    # These programs share their large headers.
    benchmarks/* | examples/* | tools/*) echo programs ;;
    *) echo "${1%%/*}" ;;
  esac
}

# write_unit FILE...: prints a unit that includes all the files. A program or test that opens no named namespace is
# wrapped in a namespace of its own, so that its names clash with nothing. Its headers are included first, to keep them
# out of that namespace.
write_unit() {
  local file number=0
  echo '// NOLINTBEGIN'
  for file in "$@"; do
    if [[ $# == 1 || $file == *.hpp ]] || grep -qE '^(namespace [a-z]|#define )' "$file"; then
      printf '#define main main_%d\n#include "%s"\n#undef main\n' $((number++)) "$PWD/$file"
    else
      grep '^#include' "$file"
      printf 'namespace unit_%d {\n#include "%s"\n}\n' $((number++)) "$PWD/$file"
    fi
  done
  echo '// NOLINTEND'
}

# tidy_together UNIT FILE...: takes `flags` from its caller. Files that do not compile together are checked in halves.
tidy_together() {
  local unit=$1 half=$((($# - 1) / 2)) clash status=0
  shift
  write_unit "$@" >"$unit.cpp"
  clang-tidy-22 --quiet "$unit.cpp" -- "${flags[@]}" >"$unit.log" || status=1
  if (($# == 1)) || ! clash=$(grep -m1 'clang-diagnostic-error' "$unit.log"); then
    cat "$unit.log"
    return "$status"
  fi
  echo "lint: splitting $# files, which is slower, because of $clash"
  status=0
  tidy_together "${unit}a" "${@:1:half}" || status=1
  tidy_together "${unit}b" "${@:half+1}" || status=1
  return "$status"
}

# tidy_group GROUP FILE...: checks those of the files that belong to the group.
tidy_group() {
  local file files=() flags=() started=$SECONDS status=0
  for file in "${@:2}"; do
    [[ $(group_of "$file") != "$1" ]] || files+=("$file")
  done
  mapfile -t flags < <(jq -r --arg group "$1" -f tools/dev.d/flags.jq "$lint_build/compile_commands.json")
  mapfile -t -O "${#flags[@]}" flags < <(dirname "${files[@]}" | sort -u | sed "/^include/d; s|^|-iquote$PWD/|")
  flags+=(-std=c++20 -w -fno-caret-diagnostics "-I$PWD/include")
  mkdir -p "$lint_build/units/$1"
  tidy_together "$lint_build/units/$1/unit" "${files[@]}" || status=1
  echo "lint: $1 took $((SECONDS - started)) s"
  return "$status"
}

# tidy FILE...: checks one group at a time on each CPU, in the order of their names, which starts the slowest groups
# early.
tidy() {
  local file group groups=()
  need "${everything_packages[@]}" "${peer_packages[@]}" || return
  need_from_conda clang-tidy-22 clang-tools=22 clang-22 || return # the second package has the compiler's own headers
  configure "$lint_build" -Dauto_features=enabled || return
  ninja -C "$lint_build" --quiet build.ninja || return
  # clang-tidy looks for its settings in the folders above a unit.
  rm -rf "$lint_build/units"
  mkdir "$lint_build/units"
  find benchmarks tests -name .clang-tidy -exec cp --parents --target-directory="$lint_build/units" {} +

  mapfile -t groups < <(for file in "$@"; do group_of "$file"; done | sort -u)
  for group in "${groups[@]}"; do
    (($(jobs -pr | wc -l) < $(nproc))) || wait -n
    { tidy_group "$group" "$@" || touch "$lint_build/units/failed"; } &
  done
  wait
  [[ ! -e $lint_build/units/failed ]]
}
