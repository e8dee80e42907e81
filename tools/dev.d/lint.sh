# shellcheck shell=bash disable=SC2154  # tools/dev sets `caller`
# Formatting and static checks.

# select_files [PATH...]: sorts the given files and folders, or else the whole project, by language.
select_files() {
  local file files=()
  cpp_files=() scripts=() python_files=()
  for file in "$@"; do
    [[ $file == /* ]] || file=$caller/$file
    file=$(realpath --canonicalize-existing --relative-to=. "$file")
    mapfile -t -O "${#files[@]}" files < <(find "$file" -type f | sort)
  done
  (($# > 0)) || mapfile -t files < <(find .ci benchmarks examples include src tests tools -type f | sort)

  for file in "${files[@]}"; do
    if [[ $file == *.[ch]pp ]]; then
      cpp_files+=("$file")
    elif [[ $file == *.sh ]] || grep -qIx '#!/usr/bin/env bash' "$file"; then
      scripts+=("$file")
    elif [[ $file == *.py ]] || grep -qIx '#!/usr/bin/env python3' "$file"; then
      python_files+=("$file")
    fi
  done
  ((${#cpp_files[@]} + ${#scripts[@]} + ${#python_files[@]} > 0)) || echo "tools/dev: no C++ file or script among: $*" >&2
}

run_lint() {
  local status=0
  select_files "$@"

  check_layers . || status=1
  if ((${#scripts[@]} > 0)); then
    need shellcheck
    shellcheck --external-sources "${scripts[@]}" || status=1
  fi
  if ((${#python_files[@]} > 0)); then
    need mypy
    need_from_conda ruff ruff
    ruff check --no-cache --line-length 120 --target-version py311 --select ANN,B,E,F,I,SIM,UP "${python_files[@]}" || status=1
    mypy --cache-dir /dev/null --strict --ignore-missing-imports --scripts-are-modules "${python_files[@]}" || status=1
  fi
  if ((${#cpp_files[@]} > 0)); then
    need clang-format-19
    clang-format-19 --dry-run --Werror "${cpp_files[@]}" || status=1
    tidy "${cpp_files[@]}" || status=1
  fi
  ((status == 0)) && echo "lint: clean"
}

run_format() {
  select_files "$@"
  need clang-format-19
  ((${#cpp_files[@]} == 0)) || clang-format-19 -i "${cpp_files[@]}"
}
