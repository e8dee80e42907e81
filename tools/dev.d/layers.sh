# shellcheck shell=bash
# Checks that includes go one way: a file may include its own layer, and the layers before it in this list.

layers=(core thread coro time sync task probe scheduler flow streams overload fiber observe runtime io framing local sim
  asio curl tls)
# These layers prove that the public API is enough, so they include no other layer's internal headers. The exception is
# the guard that refuses, at compile time, the closures that g++ 12 would miscompile.
public_api_only=' streams overload framing '

# layer_of PATH: sets `layer`. PATH is spelled as in an #include. A folder is a layer, except that public headers keep
# the paths under which they were released.
layer_of() {
  case $1 in
    rouse/version.hpp) layer=core ;;
    rouse/rouse.hpp) layer=sim ;;
    rouse/runtime/local_runtime.hpp) layer=local ;;
    rouse/asio.hpp) layer=asio ;;
    rouse/curl.hpp) layer=curl ;;
    rouse/tls.hpp) layer=tls ;;
    rouse/core/block_on.hpp | rouse/core/random.hpp) layer=thread ;;
    rouse/runtime/join_handle.hpp | rouse/runtime/scheduler.hpp | rouse/runtime/spawn.hpp) layer=task ;;
    rouse/runtime/spawn_options.hpp | rouse/runtime/unhandled.hpp | rouse/runtime/yield_now.hpp) layer=task ;;
    rouse/runtime/group.hpp) layer=task ;;
    rouse/runtime/metrics.hpp | rouse/runtime/stall.hpp | rouse/runtime/trace.hpp) layer=probe ;;
    *)
      layer=${1#rouse/}
      layer=${layer#detail/}
      layer=${layer%%/*}
      ;;
  esac
}

# check_layers ROOT: names each include in ROOT/include and ROOT/src that goes the wrong way.
check_layers() {
  local file included index layer own status=0
  local -A rank=()
  for index in "${!layers[@]}"; do rank[${layers[index]}]=$index; done

  while IFS=' ' read -r file included; do
    layer_of "${file#*/}"
    own=$layer
    layer_of "$included"
    if [[ -z ${rank[$own]:-} || -z ${rank[$layer]:-} ]]; then
      echo "$file includes $included, but $own/ or $layer/ is missing from the list in tools/dev.d/layers.sh"
      status=1
    elif ((rank[$layer] > rank[$own])); then
      echo "$file includes $included, but the layer $own may not use the layer $layer"
      status=1
    elif [[ $public_api_only == *" $own "* && $layer != "$own" && $included != */closure_guard.hpp ]] &&
      [[ $included != rouse/* || $included == rouse/detail/* ]]; then
      echo "$file includes $included, but the layer $own may use only the public API"
      status=1
    fi
  done < <(cd "$1" && grep -rE '^#include (<rouse/|")' include src | sed -E 's/:#include [<"]([^>"]*).*/ \1/')
  return "$status"
}
