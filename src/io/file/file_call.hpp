// A simulation runs a blocking call in one step, but a call on files has to wait for the disk between its system calls.
// So these calls say what they are while they are submitted.
#pragma once

#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/runtime/blocking.hpp>

#include "io/simulated_system.hpp"

namespace rouse::detail {

/// Calls `submit`, which may submit a blocking job that uses a `FileSystem`.
template <class Submit>
auto as_file_call(Submit submit) {
  SimulatedSystem* simulated = simulated_system();
  if (simulated == nullptr) return submit();
  const Override marked(simulated->is_submitting_file_call, true);
  return submit();
}

template <class Fn, bool miscompiled>
class FileCall : public Blocking<Fn, miscompiled> {
 public:
  using Blocking<Fn, miscompiled>::Blocking;

  auto poll(Context& cx) {
    return as_file_call([&] { return Blocking<Fn, miscompiled>::poll(cx); });
  }
};

/// `spawn_blocking` for a call that uses a `FileSystem`.
template <class Fn>
auto spawn_file_call(Fn&& fn, bool may_abandon = false, std::source_location place = std::source_location::current()) {
  return FileCall<std::decay_t<Fn>, is_miscompiled_closure<Fn>>(std::forward<Fn>(fn), may_abandon, place);
}

}  // namespace rouse::detail
