// How a lock learns who holds it. The `co_await` or the `wait` that gives a guard to a coroutine or a fiber records
// that frame in the lock. Moving the guard erases the record, since nothing says where the guard goes.
#pragma once

#include <rouse/detail/coro/frame.hpp>

namespace rouse::detail {

/// Is specialised for each type that is or contains a guard, with `static void record(T&, LockHolder)`.
template <class T>
struct GuardIn {};

template <class T>
concept HasGuard = requires { &GuardIn<T>::record; };

/// The fiber that is running on this thread.
LockHolder fiber_as_holder() noexcept;

/// The part of an awaiter that remembers who gets its result. It is empty unless the result has a guard.
template <class T>
struct GuardRecipient {};

template <HasGuard T>
struct GuardRecipient<T> {
  /// Returns `make()`. A compiler that does not elide the move of the result only loses the record.
  template <class Make>
  [[gnu::always_inline]] T receive(Make make) const {
    T result = make();
    GuardIn<T>::record(result, frame ? frame->as_holder() : fiber_as_holder());
    return result;
  }

  const Frame* frame = nullptr;  ///< Null stands for the running fiber.
};

/// A lock's own future specialises this with the `Type` that awaits it in place of a `LeafAwaiter`.
template <class F>
struct OwnAwaiter {};

}  // namespace rouse::detail
