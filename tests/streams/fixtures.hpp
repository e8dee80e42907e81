// Sources and functions for the tests of streams. Each has one type, so that the tests share their instantiations.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"
#include "support/tasks.hpp"

namespace rouse::test {

using Ints = std::vector<int>;
using IntFunction = std::function<int(int)>;
using IntPredicate = std::function<bool(int)>;
using AsyncIntFunction = std::function<Task<int>(int)>;

/// A stream of 0, 1, 2 and so on, which is always ready and spends no budget.
class Naturals {
 public:
  struct Next {
    Poll<std::optional<int>> poll(Context&) const { return number; }
    std::optional<int> number;
  };

  /// `asked` counts the calls of `next`.
  explicit Naturals(int& asked, int end = std::numeric_limits<int>::max()) : asked_(&asked), end_(end) {}

  Next next() {
    const int number = (*asked_)++;
    return {number < end_ ? std::optional(number) : std::nullopt};
  }

 private:
  int* asked_;
  int end_;
};

/// An endless stream whose `next()` is the future of a `Lingering`.
struct LingeringSource {
  Lingering::Future next() const { return lingering->future(); }
  const Lingering* lingering;
};

inline Task<int> await_lingering(Lingering lingering) { co_return co_await lingering.future(); }

/// Makes the future for item `n` wait for `all[n]`.
inline AsyncIntFunction linger_on(const std::vector<Lingering>& all) {
  return [&all](int item) { return await_lingering(all.at(item)); };
}

/// Makes the future for item `n` wait for `gates[n]`, and then give `n`.
inline AsyncIntFunction wait_at(const std::vector<Gate>& gates) {
  return [&gates](int item) { return after(gates.at(item), item); };
}

/// Polls one `next()`, which must be ready.
template <Stream S>
std::optional<ItemOf<S>> next_now(S& stream) {
  auto next = stream.next();
  return Poller().poll(next).take();
}

/// Polls one `next()`, which must be pending, and cancels it.
template <Stream S>
void start_and_cancel_next(S& stream) {
  Poller poller;
  auto next = stream.next();
  REQUIRE(poller.poll(next).is_pending());
  REQUIRE(poller.cancel(next));
}

/// The items of a stream that never waits.
template <Stream S>
std::vector<ItemOf<S>> items_now(S&& stream) {
  std::vector<ItemOf<S>> items;
  while (std::optional<ItemOf<S>> item = next_now(stream)) items.push_back(std::move(*item));
  return items;
}

/// Any stream of `int`, so that a test can choose a chain at run time. A cancelled `next()` reaches the stream inside
/// as it is, which it would not through a `Task`.
class AnyInts {
  template <class T>
  struct AnyFuture {
    virtual ~AnyFuture() = default;
    virtual Poll<T> poll(Context& cx) = 0;
    virtual Drain<T> poll_cancel(Context& cx) = 0;
  };

  template <class F>
  struct Holder final : AnyFuture<OutputOf<F>> {
    explicit Holder(F held) : future(std::move(held)) {}
    Poll<OutputOf<F>> poll(Context& cx) override { return future.poll(cx); }
    Drain<OutputOf<F>> poll_cancel(Context& cx) override { return rouse::poll_cancel(future, cx); }
    F future;
  };

 public:
  template <class T>
  class Call {
   public:
    template <Future F>
    Call(std::in_place_t, F future) : future_(std::make_unique<Holder<F>>(std::move(future))) {}
    Poll<T> poll(Context& cx) { return future_->poll(cx); }
    Drain<T> poll_cancel(Context& cx) { return future_->poll_cancel(cx); }

   private:
    std::unique_ptr<AnyFuture<T>> future_;
  };

  template <Stream S>
  static AnyInts of(S stream) {
    const auto owner = std::make_shared<S>(std::move(stream));
    S* const held = owner.get();
    AnyInts any;
    any.stream_ = owner;
    any.next_ = [held] { return Call<std::optional<int>>(std::in_place, held->next()); };
    any.close_ = [held] { return Call<void>(std::in_place, held->close()); };
    return any;
  }

  Call<std::optional<int>> next() const { return next_(); }
  Call<void> close() const { return close_(); }

 private:
  std::shared_ptr<void> stream_;  ///< The functions do not own it, since moving a `std::function` may leave a copy.
  std::function<Call<std::optional<int>>()> next_;
  std::function<Call<void>()> close_;
};

}  // namespace rouse::test
