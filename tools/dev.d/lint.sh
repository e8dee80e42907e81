# shellcheck shell=bash disable=SC2154  # tools/dev sets `caller`, and packages.sh the lists
# Formatting and static checks.

# select_files [FILE...]: sorts the given files, or else all of the project's, into cpp_files and scripts.
select_files() {
  local file files=()
  cpp_files=() scripts=()
  for file in "$@"; do
    [[ $file == /* ]] || file=$caller/$file
    files+=("$(realpath --canonicalize-existing --relative-to=. "$file")")
  done
  (($# > 0)) || mapfile -t files < <(find .ci benchmarks examples include src tests tools -type f | sort)

  for file in "${files[@]}"; do
    if [[ $file == *.[ch]pp ]]; then
      cpp_files+=("$file")
    elif [[ $file == *.sh ]] || grep -qIx '#!/usr/bin/env bash' "$file"; then
      scripts+=("$file")
    elif (($# > 0)); then
      echo "tools/dev: skipping $file, which is neither C++ nor a shell script" >&2
    fi
  done
}

# tidy FILE...: one clang-tidy for each core, the largest files first so that the cores finish together.
tidy() {
  need "${everything_packages[@]}" clang-19 clang-tidy-19 || return
  CXX=clang++-19 configure build/lint -Dbuildtype=plain -Dauto_features=enabled || return
  ninja -C build/lint --quiet build.ninja || return
  stat --format='%s %n' "$@" | sort -rn | cut -d' ' -f2- |
    xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy-19 -p build/lint --quiet --extra-arg=-fno-caret-diagnostics
}

run_lint() {
  local file status=0 units=()
  select_files "$@"
  # In a run over everything, headers are checked where they are included.
  for file in "${cpp_files[@]}"; do
    [[ $# == 0 && $file == *.hpp ]] || units+=("$file")
  done

  if ((${#scripts[@]} > 0)); then
    need shellcheck
    shellcheck --external-sources "${scripts[@]}" || status=1
  fi
  if ((${#cpp_files[@]} > 0)); then
    need clang-format-19
    clang-format-19 --dry-run --Werror "${cpp_files[@]}" || status=1
    tidy "${units[@]}" || status=1
  fi
  ((status == 0)) && echo "lint: clean"
}

run_format() {
  select_files "$@"
  need clang-format-19
  ((${#cpp_files[@]} == 0)) || clang-format-19 -i "${cpp_files[@]}"
}
