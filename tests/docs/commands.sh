#!/usr/bin/env bash
# usage: commands.sh PAGE BUILD_FOLDER
# Runs a page's shell blocks as one script, in an empty folder in which `build` is the given build folder.
set -euo pipefail

commands=$(awk '/^```/ { inside = $0 == "```sh"; next } inside' "$1")
[[ -n $commands ]] || { echo "$1 has no commands" && exit 1; }
folder=$(mktemp -d)
trap 'jobs -pr | xargs -r kill; rm -rf "$folder"' EXIT
ln -s "$2" "$folder/build"
cd "$folder"
set -x
eval "$commands"
