#!/usr/bin/env bash
# usage: sandbox.sh FOLDER CACHE COMPILER COMMAND...
# Runs a command as a new user of this machine would, and leaves the machine as it was. It needs no privilege.
#
# The command sees FOLDER as /tmp, and starts in `/tmp/home folder/rouse`. /usr/local is empty, and only `sudo` can
# write to it. `g++` is COMPILER, behind a ccache that keeps its files in CACHE.
set -euo pipefail

if [[ $1 != --inside ]]; then
  if ! unshare --map-root-user --mount true; then
    echo "sandbox.sh: this system does not let you make a user namespace and a mount namespace" >&2
    exit 1
  fi
  exec unshare --map-root-user --mount "$0" --inside "$@"
fi
cache=$3
compiler=$(command -v "$4")
system_path=/usr/sbin:/usr/bin:/sbin:/bin
PATH=$system_path
cd "$2"
mkdir bin cache local etc etc-work

cat >bin/g++ <<EOF
#!/bin/sh
exec ccache "$compiler" "\$@"
EOF
# Like the real sudo, this mock drops the caller's environment. Under sudo, apt-get resolves the packages, refuses to
# remove any, and installs none. Without sudo, apt-get fails.
cat >bin/sudo <<EOF
#!/bin/sh
exec env -i PATH=$system_path APT_CONFIG=/tmp/apt.conf unshare --mount sh -ec \\
  'mount -o remount,bind,rw /usr/local; mount -o remount,bind,rw /etc; exec env "\$@"' sudo "\$@"
EOF
echo 'APT::Get { Simulate "true"; Remove "false"; };' >apt.conf
cat >bin/apt-get <<EOF
#!/bin/sh
echo "apt-get needs sudo" >&2
exit 1
EOF
chmod +x bin/*

# ldconfig replaces this file. In a user namespace it can replace only a file that the user owns.
cp /etc/ld.so.cache etc
mount --types overlay --options lowerdir=/etc,upperdir=etc,workdir=etc-work overlay /etc
mount --bind "$cache" cache
mount --bind local /usr/local
mount --no-canonicalize --rbind . /tmp
for folder in /usr/local /etc /usr /var /home /; do
  ! mountpoint --quiet $folder || mount --options remount,bind,ro $folder
done

home='/tmp/home folder'
cd "$home/rouse"
# Unoptimised builds are quicker. Without CCACHE_NOHASHDIR, a debug build would not be shared between folders.
exec env -i HOME="$home" PATH=/tmp/bin:$system_path LANG=C.UTF-8 CXX=/tmp/bin/g++ CXXFLAGS='-O0 -g0 -Werror' \
  CCACHE_DIR=/tmp/cache CCACHE_BASEDIR=/tmp CCACHE_NOHASHDIR=1 "${@:5}"
