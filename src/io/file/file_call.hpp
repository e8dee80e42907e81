#pragma once

#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/runtime/blocking.hpp>

namespace rouse::detail {

/// `spawn_blocking` for a call that uses a `FileSystem`.
template <class Fn>
auto spawn_file_call(Fn&& fn, bool may_abandon = false, std::source_location place = std::source_location::current()) {
  return Blocking<std::decay_t<Fn>, is_miscompiled_closure<Fn>>(std::forward<Fn>(fn), may_abandon, place, true);
}

}  // namespace rouse::detail
