#!/usr/bin/env bash
# usage: commands.sh BUILD_FOLDER PAGE...
# Follows the pages with manual.py, in a temporary folder. There `build` is the given build folder, `$rouse` is the
# checkout, pkg-config finds the libraries of that build, and `g++` runs the command in $COMPILER, if that is set.
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"

export rouse=$scratch/rouse
ln -s "$(realpath "$(dirname "$0")/../..")" "$rouse"
ln -s "$(realpath "$1")" "$scratch/build"
mapfile -t pages < <(realpath "${@:2}")
cd "$scratch"
mkdir bin pkgconfig

# The manual's $(pkg-config ...) would split a path with a space, so these copies name the links instead.
for file in build/meson-uninstalled/*.pc; do
  sed "s|^prefix=.*|prefix=$scratch/build|; s|^srcdir=.*|srcdir=$rouse|" "$file" >"pkgconfig/${file##*/}"
done
export PKG_CONFIG_PATH=$scratch/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export LD_LIBRARY_PATH=$scratch/build/src:$scratch/build/src/packaging${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

printf '#!/usr/bin/env bash\nPATH=%q exec %s -Wall -Wextra -Werror "$@"\n' "$PATH" "${COMPILER:-g++}" >bin/g++
chmod +x bin/g++
PATH=$scratch/bin:$PATH "$rouse/tests/packaging/manual.py" "${pages[@]}"
