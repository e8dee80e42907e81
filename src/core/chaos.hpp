// Random delays at the places where a race would show, so that a few cores reach the interleavings of many. They exist
// only with the build option `chaos`, and then only once a program has asked for them.
#pragma once

namespace rouse::detail {

/// False if the library was built without them.
bool turn_chaos_on() noexcept;

#ifdef ROUSE_CHAOS
void delay_at_random() noexcept;
#endif

inline void racy_point() noexcept {
#ifdef ROUSE_CHAOS
  delay_at_random();
#endif
}

}  // namespace rouse::detail
