#pragma once

#include <optional>

#include <rouse/time/clock.hpp>

namespace rouse {

/// Returns the earliest deadline of the timeouts around the running code, or `std::nullopt` if there is none.
///
/// The children of a scope see the timeouts around the scope, and the forks of `parallel` those around the call. A
/// generator sees those around its current reader, and `block_in_place` those around its caller. No outer timeout is
/// seen inside a `shield`, in the clean-up of a `finally`, in a task from `spawn` or in a call of `spawn_blocking`.
std::optional<Clock::time_point> current_deadline() noexcept;

/// Returns the time until `current_deadline()`, which is zero once that deadline has passed.
std::optional<Clock::duration> time_left() noexcept;

}  // namespace rouse
