// What `co_await` does in rouse's coroutines.
#pragma once

#include <coroutine>
#include <cstdint>
#include <exception>
#include <memory>
#include <source_location>
#include <type_traits>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/lifetime.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/coro/awaitable.hpp>
#include <rouse/detail/coro/frame.hpp>
#include <rouse/detail/coro/guard_recipient.hpp>

namespace rouse {

template <class T>
class Task;

namespace detail {

/// Awaits a future that is not a `Task`. Such a future is called a leaf, because it ends a chain of coroutines.
/// `is_temporary` says that the awaiting coroutine is known to own the future.
template <class F, bool is_temporary = false>
class LeafAwaiter final : public ErasedFuture {
 public:
  explicit LeafAwaiter(F& future) noexcept : future_(future) {}

  // The first poll happens in await_suspend, because that function is given the frame. Polling in await_ready would
  // need a pointer to the frame in the awaiter, which would make every frame larger.
  bool await_ready() noexcept { return false; }
  template <class Promise>
  [[gnu::always_inline]] bool await_suspend(std::coroutine_handle<Promise> handle) noexcept {
    Frame& frame = handle.promise();
    if constexpr (HasGuard<OutputOf<F>>) recipient_.frame = &frame;
    if (frame.context() != nullptr && outcome_.poll(future_, *frame.context())) return false;
    frame.stop_at(*this);
    return true;
  }
  OutputOf<F> await_resume() {
    if constexpr (!HasGuard<OutputOf<F>>) {
      return static_cast<OutputOf<F>>(outcome_.take());
    } else {
      return recipient_.receive([this] { return outcome_.take(); });
    }
  }

  bool poll(Context& cx) noexcept override { return outcome_.poll(future_, cx); }
  bool drain(Context& cx) noexcept override { return outcome_.drain(future_, cx); }
  bool needs_drain() const noexcept override { return NeedsDrain<F>; }
  // Only a future that the coroutine owns may be asked, and a named future may belong to someone else. A frame does not
  // know its size, but whatever lies between its start and this awaiter is inside it. g++ puts all named futures there.
  // Any that clang puts elsewhere is left to its own destructor.
  Undrained undrained_leaf(const void* frame) noexcept override {
    const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
    const std::uintptr_t place = address(std::addressof(future_));
    const bool is_owned = is_temporary || (address(frame) <= place && place < address(this));
    return is_owned ? detail::undrained_part(future_) : Undrained();
  }
  OutcomeKind outcome_kind() const noexcept override { return outcome_.kind(); }
  std::exception_ptr discard_outcome() noexcept override { return outcome_.take_exception(); }
  void describe(Inspector& inspector) const override { rouse::describe(future_, inspector); }

 private:
  F& future_;
  Outcome<OutputOf<F>> outcome_;
  [[no_unique_address]] GuardRecipient<OutputOf<F>> recipient_;
};

template <class T>
class ChildAwaiter;

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<Task<T>> = true;
template <class F>
inline constexpr bool is_task<ViewsTemporary<F>> = is_task<F>;

/// Stands in for an operand that was refused, and has the result that the user expects, so that no more errors follow.
template <class Result>
struct Refused : std::suspend_never {
  Result await_resume() const { std::terminate(); }
};

/// The base of a promise whose coroutine can await any future.
class AwaitingFrame : public Frame {
 public:
  std::suspend_always initial_suspend() noexcept { return {}; }

  template <class F>
  auto await_transform(F&& future, std::source_location line = std::source_location::current()) {
    static_assert(Future<F>,
                  "a rouse coroutine can co_await only a future: an object with Poll<T> poll(Context&). "
                  "Wrap another library's awaitable in rouse::from_awaitable()");
    static_assert(
        std::is_lvalue_reference_v<F> || !FromMiscompiledClosure<F>,
        "this g++ destroys a temporary closure twice if it is written inside a co_await expression, and "
        "the members of a temporary aggregate too. Name the future first: auto future = ...; co_await future; "
        "If the closure has a name already, pass rouse::move_named(fn) in place of std::move(fn)");
    reach(line);
    if constexpr (is_task<std::remove_reference_t<F>>) {
      return ChildAwaiter<OutputOf<F>>(future);
    } else if constexpr (requires { typename OwnAwaiter<std::remove_reference_t<F>>::Type; }) {
      return typename OwnAwaiter<std::remove_reference_t<F>>::Type(future);
    } else if constexpr (Future<F>) {
      return LeafAwaiter<std::remove_reference_t<F>, !std::is_lvalue_reference_v<F>>(future);
    } else if constexpr (Awaitable<F>) {
      return Refused<AwaitResult<F>>();
    } else {
      return Refused<void>();
    }
  }

 protected:
  ~AwaitingFrame() = default;
};

/// A future that is no awaiter converts to this type. The conversion makes any `operator co_await` of the user's a
/// better match than the one below.
struct Spawn_it_and_use_rouse_to_awaitable {  // NOLINT(readability-identifier-naming): errors quote this name
  template <Future F>
    requires(!requires(F& future) { future.await_ready(); })
  Spawn_it_and_use_rouse_to_awaitable(F&&);
};

/// Refuses a future in another library's coroutine. Compilers print the declaration along with its comment.
void operator co_await(Spawn_it_and_use_rouse_to_awaitable) = delete;  // Await rouse::to_awaitable(spawner.spawn(...)).

}  // namespace detail

// This lets argument-dependent lookup find the operator for public futures too.
using detail::operator co_await;

}  // namespace rouse
