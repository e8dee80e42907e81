#pragma once

#include <exception>
#include <optional>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/detail/flow/generator_promise.hpp>

namespace rouse {

/// An async stream: a coroutine that can `co_await` any future, and gives items with `co_yield`. A generator runs only
/// while a future from `next()` is polled.
///
/// A generator can be destroyed at any time. A `next()` that lost a `select` or timed out may have left the generator
/// in the middle of a future that needs draining, such as a `scope` or a `shield`. The destructor then blocks until
/// that future has been drained. Await `close()` first to wait without blocking.
template <class T>
class [[nodiscard("a Generator does nothing until its next() is awaited")]] Generator {
  static_assert(std::is_object_v<T>, "a Generator yields values: use a pointer or std::reference_wrapper");

 public:
  using promise_type = detail::GeneratorPromise<T>;

  /// The future of `next`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Next {
   public:
    explicit Next(Generator& generator) noexcept : generator_(&generator) {}

    Poll<std::optional<T>> poll(Context& cx) { return generator_->poll_next(cx); }

    Drain<std::optional<T>> poll_cancel(Context& cx) {
      // The frames around this await are about to be destroyed, and the generator is probably in one of them.
      if (detail::is_unwinding(cx)) return generator_->poll_abandon(cx);
      return std::nullopt;
    }

    void describe(Inspector& inspector) const {
      if (generator_->root_) generator_->root_->describe(inspector);
    }

   private:
    Generator* generator_;
  };

  /// The future of `close`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Close {
   public:
    explicit Close(Generator& generator) noexcept : generator_(&generator) {}
    Poll<void> poll(Context& cx) { return generator_->poll_close(cx); }
    Drain<void> poll_cancel(Context& cx) {
      if (poll(cx).is_pending()) return pending;
      return std::nullopt;
    }

   private:
    Generator* generator_;
  };

  /// Makes a generator that has already ended.
  Generator() noexcept = default;
  Generator(Generator&& other) noexcept { swap(other); }
  Generator& operator=(Generator&& other) noexcept {
    Generator(std::move(other)).swap(*this);
    return *this;
  }
  ~Generator() {
    if (root_) root_->drop(promise_type::take_exception);
  }

  /// Awaiting the returned future gives the next item as a `std::optional<T>`, which is empty once the generator has
  /// ended.
  ///
  /// Errors: if the generator throws, the future rethrows the exception, once.
  ///
  /// Cancel safety: no item is lost, and at the next call the generator goes on from where it was. There is one
  /// exception. If the awaiting `Task` or fiber is itself cancelled while the generator waits for a future that has
  /// `poll_cancel`, that future is drained. Unless that future finishes in spite of the cancellation, the generator
  /// ends there, and the next call throws `Cancelled`.
  ///
  /// Needs draining: only if the future that the generator is waiting for does, and the awaiting `Task` or fiber is
  /// itself cancelled. Otherwise that future stays in the generator, for `close` or the generator's destructor to
  /// drain.
  Next next() noexcept ROUSE_LIFETIMEBOUND { return Next(*this); }

  /// Awaiting the returned future drains the future that the generator is waiting for, and ends the generator.
  ///
  /// Errors: the future throws an exception that comes out of the drain.
  ///
  /// Cancel safety: the closing runs to its end all the same.
  ///
  /// Needs draining: only if a future under way in the generator or the stream does. Without a drain, the destructor of
  /// that object does the rest.
  Close close() noexcept ROUSE_LIFETIMEBOUND { return Close(*this); }

  /// Polls for the next item, as the future from `next()` does.
  Poll<std::optional<T>> poll_next(Context& cx) {
    if (closing_ && poll_close(cx).is_pending()) return pending;
    if (!cx.spend_budget()) return pending;
    if (std::exchange(cut_short_, false)) throw Cancelled();
    if (!root_) return std::nullopt;
    if (!root_->run(cx)) return pending;
    if (root_->item.has_value()) return detail::ready_with_some<T>(root_->item.extract());
    end(nullptr);
    return std::nullopt;
  }

 private:
  friend promise_type;

  explicit Generator(promise_type& root) noexcept : root_(&root) {}

  Poll<void> poll_close(Context& cx) {
    if (!root_) return ready;
    closing_ = true;
    std::exception_ptr undelivered;
    if (!root_->drain(cx, undelivered)) return pending;
    end(undelivered);
    return ready;
  }

  /// Makes the generator safe to destroy, and leaves it able to go on if possible.
  Drain<std::optional<T>> poll_abandon(Context& cx) {
    if (closing_ && poll_close(cx).is_pending()) return pending;
    if (!root_ || !root_->needs_drain()) return std::nullopt;
    std::exception_ptr undelivered;
    if (!root_->drain(cx, undelivered)) return pending;
    if (root_->item.has_value()) return detail::ready_with_some<std::optional<T>>(std::in_place, root_->item.extract());
    cut_short_ = !root_->has_result();
    end(undelivered);
    return std::nullopt;
  }

  void end(const std::exception_ptr& undelivered) {
    const std::exception_ptr thrown = undelivered ? undelivered : root_->item.take_exception();
    std::exchange(root_, nullptr)->destroy_chain();
    if (thrown) std::rethrow_exception(thrown);
  }

  void swap(Generator& other) noexcept {
    std::swap(root_, other.root_);
    std::swap(closing_, other.closing_);
    std::swap(cut_short_, other.cut_short_);
  }

  promise_type* root_ = nullptr;
  bool closing_ = false;
  /// Set if a cancellation has ended the generator, so that a later reader does not mistake that for the end of the
  /// stream.
  bool cut_short_ = false;
};

}  // namespace rouse
