// Asks a future that is about to be destroyed whether anything inside it is under way, and so has to be drained first.
//
// A future that owns other futures forwards the question in its member `undrained_part`. The outermost future is
// destroyed first, so it asks first, and drains everything inside it as one whole. A future that does not forward the
// question, such as a user's combinator, leaves each of its parts to that part's own destructor.
#pragma once

#include <cstdint>

namespace rouse::detail {

/// The answer, which is false if the future can simply be destroyed.
struct Undrained {
  explicit operator bool() const noexcept { return what != nullptr; }

  const char* what = nullptr;  ///< Names the first part that is under way.
  /// The part began before a `fork()` or an `exit()`, so the threads that its drain would wait for may be gone.
  bool is_abandoned = false;
};

/// Memory that is known to be destroyed along with the future. A future that only refers to another object may forward
/// the question only if that object is in here. Any other object may live on, or may be gone already.
struct Extent {
  bool contains(const void* object) const noexcept {
    const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
    return address(begin) <= address(object) && address(object) < address(end);
  }

  const void* begin = nullptr;
  const void* end = nullptr;
};

/// The future may withdraw work that has not started, as its destructor would. So after this call, the future may only
/// be drained or destroyed.
template <class F>
Undrained undrained_part([[maybe_unused]] F& future, [[maybe_unused]] Extent dying) noexcept {
  if constexpr (requires { future.undrained_part(dying); }) {
    return future.undrained_part(dying);
  } else {
    return {};
  }
}

template <class... Fs>
Undrained first_undrained_part([[maybe_unused]] Extent dying, Fs&... futures) noexcept {
  Undrained part;
  static_cast<void>((... || (part = detail::undrained_part(futures, dying))));
  return part;
}

}  // namespace rouse::detail
