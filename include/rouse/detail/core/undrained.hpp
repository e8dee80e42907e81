// Asks a future that is about to be destroyed whether anything inside it is under way, and so has to be drained first.
//
// A future that owns other futures forwards the question in its member `undrained_part`. The outermost future is
// destroyed first, so it asks first, and drains everything inside it as one whole. A future that does not forward the
// question, such as a user's combinator, leaves each of its parts to that part's own destructor. A future that only
// refers to another object must not forward it, since that object may live on, or may be gone already.
#pragma once

namespace rouse::detail {

/// The answer, which is false if the future can simply be destroyed.
struct Undrained {
  explicit operator bool() const noexcept { return what != nullptr; }

  const char* what = nullptr;  ///< Names the first part that is under way.
  /// The part began before a `fork()` or an `exit()`, so the threads that its drain would wait for may be gone.
  bool is_abandoned = false;
};

/// The future may withdraw work that has not started, as its destructor would. So after this call, the future may only
/// be drained or destroyed.
template <class F>
Undrained undrained_part([[maybe_unused]] F& future) noexcept {
  if constexpr (requires { future.undrained_part(); }) {
    return future.undrained_part();
  } else {
    return {};
  }
}

template <class... Fs>
Undrained first_undrained_part(Fs&... futures) noexcept {
  Undrained part;
  static_cast<void>((... || (part = detail::undrained_part(futures))));
  return part;
}

}  // namespace rouse::detail
