// How an adapter reads its source.
#pragma once

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <rouse/flow/drain.hpp>
#include <rouse/streams/stream.hpp>

namespace rouse::detail {

/// Keeps the first exception of a stream for its consumer, and reports the later ones as unhandled.
class StreamFailure {
 public:
  /// Does nothing if `exception` is null.
  void add(std::exception_ptr exception) noexcept;
  /// Throws the exception, once.
  void rethrow() {
    if (first_) std::rethrow_exception(take());
  }
  std::exception_ptr take() noexcept { return std::exchange(first_, nullptr); }
  explicit operator bool() const noexcept { return first_ != nullptr; }

 private:
  std::exception_ptr first_;
};

/// The `close()` of a receiver or a listener is no future. It affects other users too, so adapters never call it.
template <class S>
concept ClosableStream = requires(std::remove_reference_t<S>& stream) {
  { stream.close() } -> Future;
  requires std::is_void_v<OutputOf<decltype(stream.close())>>;
};

/// True for an adapter, which keeps an item or an exception for its next call.
template <class S>
concept GivesNothingInDrain = std::remove_reference_t<S>::gives_nothing_in_drain;

struct NothingToClose {
  static Poll<void> poll(Context&) noexcept { return ready; }
};

/// Returns the future that closes `stream`, unless `S` is a reference, which means that the stream is borrowed.
template <class S>
auto close_if_owned([[maybe_unused]] std::remove_reference_t<S>& stream) {
  if constexpr (ClosableStream<S> && !std::is_reference_v<S>) {
    return stream.close();
  } else {
    return NothingToClose();
  }
}

/// The source of an adapter, and the one answer that the source has given and the adapter has not taken yet: an item,
/// an exception or the end. The answer is kept here and not in a future, so that a cancellation cannot lose it.
template <class S>
class StreamInput {
  // The two constructors make the future in place, so that it need not be movable.
  struct Reading {
    explicit Reading(std::remove_reference_t<S>& stream) : future(stream.next()) {}
    decltype(std::declval<S&>().next()) future;
  };
  struct Closing {
    explicit Closing(std::remove_reference_t<S>& stream) : future(detail::close_if_owned<S>(stream)) {}
    decltype(detail::close_if_owned<S>(std::declval<S&>())) future;
  };

 public:
  using Item = ItemOf<S>;

  /// The call of the source that is under way. It is part of the adapter's future, so a source has a waiter only while
  /// the adapter has one.
  struct Wait {
    void describe(Inspector& inspector) const {
      if (const auto* reading = std::get_if<Reading>(&call)) rouse::describe(reading->future, inspector);
      if (const auto* closing = std::get_if<Closing>(&call)) rouse::describe(closing->future, inspector);
    }

    void describe_as_branch(Inspector& inspector) const {
      if (std::holds_alternative<std::monostate>(call)) return;
      inspector.enter_branch();
      describe(inspector);
      inspector.leave_branch();
    }

    std::variant<std::monostate, Reading, Closing> call;
    bool has_read = false;
    bool has_unwound = false;
  };

  explicit StreamInput(S&& stream) : stream_(std::forward<S>(stream)) {}

  /// Returns true once there is an answer. The adapter's future has spent budget for the first read, and this function
  /// spends it for each later read.
  bool fill(Wait& wait, Context& cx) noexcept {
    if (item_ || failure_ || has_ended_) return true;
    try {
      auto* reading = std::get_if<Reading>(&wait.call);
      if (reading == nullptr) {
        if (std::exchange(wait.has_read, true) && !cx.spend_budget()) return false;
        reading = &wait.call.template emplace<Reading>(stream_);
      }
      auto answer = reading->future.poll(cx);
      if (answer.is_pending()) return false;
      keep(detail::take_as_item(answer));
    } catch (...) {
      failure_.add(std::current_exception());
    }
    wait.call.template emplace<std::monostate>();
    return true;
  }

  /// The item of the answer, or null.
  const Item* item() const noexcept { return item_ ? std::addressof(*item_) : nullptr; }
  /// True if the end is all that is left to take.
  bool has_ended() const noexcept { return has_ended_ && !item_ && !failure_; }

  /// Gives or throws the answer.
  std::optional<Item> take() {
    if (!item_) failure_.rethrow();
    std::optional<Item> item = std::move(item_);
    item_.reset();
    return item;
  }

  /// Takes one step in cancelling the read, and keeps an answer that its drain gives. Returns true once no read is
  /// left.
  bool withdraw(Wait& wait, Context& cx, bool is_unwinding) noexcept {
    try {
      auto* reading = std::get_if<Reading>(&wait.call);
      // A source learns of the unwinding through the drain of a read. It may have futures under way although it is not
      // being read just now.
      if (ClosableStream<S> && is_unwinding && !std::exchange(wait.has_unwound, true) && !reading && may_read()) {
        reading = &wait.call.template emplace<Reading>(stream_);
      }
      if (reading == nullptr) return true;
      auto drained = rouse::poll_cancel(reading->future, cx);
      if (drained.is_pending()) return false;
      if (auto answer = drained.take()) keep(std::move(*answer));
    } catch (...) {
      failure_.add(std::current_exception());
    }
    wait.call.template emplace<std::monostate>();
    return true;
  }

  /// Takes one step in closing a source that is owned. Returns true once that is done.
  bool close(Wait& wait, Context& cx, StreamFailure& failure) noexcept {
    const bool is_withdrawn = withdraw(wait, cx, false);
    item_.reset();  // The item may hold a lock that the drain waits for.
    failure.add(failure_.take());
    if (!is_withdrawn || is_closed_) return is_closed_;
    try {
      auto* closing = std::get_if<Closing>(&wait.call);
      if (closing == nullptr) closing = &wait.call.template emplace<Closing>(stream_);
      if (closing->future.poll(cx).is_pending()) return false;
    } catch (...) {
      failure.add(std::current_exception());
    }
    wait.call.template emplace<std::monostate>();
    is_closed_ = true;
    return true;
  }

 private:
  /// There is room for only one answer, and the drain of even a read that was never polled may give one.
  bool may_read() const noexcept { return !has_ended_ && (GivesNothingInDrain<S> || (!item_ && !failure_)); }

  void keep(std::optional<Item>&& answer) {
    if (answer) return keep(std::move(*answer));
    has_ended_ = true;
  }
  void keep(Item&& item) { item_.emplace(std::move(item)); }

  S stream_;
  std::optional<Item> item_;
  StreamFailure failure_;
  bool has_ended_ = false;
  bool is_closed_ = false;
};

}  // namespace rouse::detail
