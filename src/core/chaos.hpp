// Random delays at the places where a race would show, so that a few CPU cores reach the interleavings of many. The
// delays exist only with the build option `chaos`, and start only once the program has called `turn_chaos_on`. Any
// thread may call these functions.
#pragma once

namespace rouse::detail {

/// Returns false if the library was built without the delays.
bool turn_chaos_on() noexcept;

#ifdef ROUSE_CHAOS
void delay_at_random() noexcept;
#endif

/// Marks a place where a delay could expose a race.
inline void racy_point() noexcept {
#ifdef ROUSE_CHAOS
  delay_at_random();
#endif
}

}  // namespace rouse::detail
