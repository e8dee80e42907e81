// What all adapters share: their futures, and what happens at a cancellation, an exception and the end.
//
// An adapter differs only in its `Stage`, which has these members:
//
//   Item, Wait   The type of its items, and the state of one wait for its sources.
//   advance      Polls, and returns true once `take` has an answer. The items stay in the stage.
//   withdraw     Takes one step in cancelling the wait, and returns true once that is done. It loses no item.
//   take         Gives the next item or the end, or throws.
//   is_spent     Returns true if the stage knows that it has given its last item.
//   close        Takes one step in draining all that the stage owns, and returns true once that is done.
//   describe     Describes a wait.
#pragma once

#include <exception>
#include <optional>
#include <utility>

#include <rouse/detail/streams/input.hpp>
#include <rouse/flow/drain.hpp>

namespace rouse::detail {

/// The stream that an adapter makes. Its type is internal, so keep it in an `auto` variable. It may be moved, except
/// while one of its futures exists.
template <class Stage>
class [[nodiscard("a stream does nothing until its next() is awaited")]] StreamAdapter {
  using Item = typename Stage::Item;

  class Call {
   public:
    explicit Call(StreamAdapter& stream) noexcept : stream_(&stream) {}
    // A future is moved only before its first poll, when the wait is still empty.
    Call(Call&& other) noexcept : stream_(other.stream_) {}

    void describe(Inspector& inspector) const {
      if (!stream_->is_closed_) stream_->stage_.describe(wait_, inspector);
    }

   protected:
    StreamAdapter* stream_;
    typename Stage::Wait wait_;
  };

 public:
  /// Not for users.
  static constexpr bool gives_nothing_in_drain = true;

  /// The future of `next`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Next : public Call {
   public:
    using Call::Call;

    Poll<std::optional<Item>> poll(Context& cx) {
      if (!has_spent_budget_ && !cx.spend_budget()) return pending;
      has_spent_budget_ = true;
      StreamAdapter& stream = *this->stream_;
      stream.drain_.arm();
      if (!stream.is_ending()) {
        try {
          has_answer_ = has_answer_ || stream.stage_.advance(this->wait_, cx);
          if (!has_answer_ || !stream.stage_.withdraw(this->wait_, cx, false)) return pending;
          std::optional<Item> item = stream.stage_.take();
          if (item) return Poll<std::optional<Item>>(std::in_place, std::move(item));
        } catch (...) {
          stream.failure_.add(std::current_exception());
        }
      }
      if (!stream.poll_close(this->wait_, cx)) return pending;
      stream.failure_.rethrow();
      return std::optional<Item>();
    }

    // The drain gives no result, which a `select` would discard. An item or an exception waits for the next call.
    Drain<std::optional<Item>> poll_cancel(Context& cx) {
      StreamAdapter& stream = *this->stream_;
      stream.drain_.arm();
      const bool is_drained = stream.is_ending() ? stream.poll_close(this->wait_, cx)
                                                 : stream.stage_.withdraw(this->wait_, cx, rouse::is_unwinding(cx));
      if (!is_drained) return pending;
      return std::nullopt;
    }

   private:
    bool has_spent_budget_ = false;
    bool has_answer_ = false;
  };

  /// The future of `close`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Close : public Call {
   public:
    using Call::Call;

    Poll<void> poll(Context& cx) {
      this->stream_->drain_.arm();
      if (!this->stream_->poll_close(this->wait_, cx)) return pending;
      this->stream_->failure_.rethrow();
      return ready;
    }

    Drain<void> poll_cancel(Context& cx) {
      if (poll(cx).is_pending()) return pending;
      return std::nullopt;
    }
  };

  /// Not for users.
  template <class... Args>
  explicit StreamAdapter(std::in_place_t, Args&&... args) : stage_(std::forward<Args>(args)...) {}

  /// Leaves `other` as a stream that has ended.
  StreamAdapter(StreamAdapter&& other) noexcept(std::is_nothrow_move_constructible_v<Stage>)
      : stage_(std::move(other.stage_)),
        failure_(std::move(other.failure_)),
        drain_(std::move(other.drain_)),
        is_closing_(std::exchange(other.is_closing_, true)),
        is_closed_(std::exchange(other.is_closed_, true)) {}

  ~StreamAdapter() {
    Close closing(*this);
    drain_.run(closing, "stream");
  }

  /// Gives the next item, or `std::nullopt` at the end. The stream closes itself before it gives the end or throws, and
  /// after an exception it has ended. Only one future of a stream may be under way at a time.
  ///
  /// Errors: the future throws the first exception of a source, of an adapter's function, or of a future that such a
  /// function returned.
  ///
  /// Cancel safety: no item is lost. See `streams::map_concurrent` for a consumer that is itself cancelled.
  ///
  /// Needs draining: only if a source's `next()` does, or if a future in flight does and the stream is ending or the
  /// awaiting `Task` or fiber is itself cancelled. Otherwise the futures stay in the stream, for `close` or the
  /// stream's destructor to drain.
  Next next() & noexcept { return Next(*this); }

  /// Ends the stream, drops the items that it holds, drains its futures, and closes the sources that it owns.
  ///
  /// Errors: throws an exception that `next` has not thrown yet.
  ///
  /// Cancel safety: the closing runs to its end all the same.
  ///
  /// Needs draining: only if a future under way in the generator or the stream does. Without a drain, the destructor of
  /// that object does the rest.
  Close close() & noexcept { return Close(*this); }

 private:
  bool is_ending() const noexcept { return is_closing_ || stage_.is_spent(); }

  bool poll_close(typename Stage::Wait& wait, Context& cx) noexcept {
    is_closing_ = true;
    is_closed_ = is_closed_ || stage_.close(wait, cx, failure_);
    return is_closed_;
  }

  Stage stage_;
  StreamFailure failure_;
  DestructorDrain drain_;
  bool is_closing_ = false;
  bool is_closed_ = false;
};

/// The base of a stage that has one source. By itself, it passes the items on unchanged.
template <class S>
class StreamStage {
 public:
  using Item = ItemOf<S>;
  using Wait = typename StreamInput<S>::Wait;

  explicit StreamStage(S&& source) : input_(std::forward<S>(source)) {}

  bool advance(Wait& wait, Context& cx) noexcept { return input_.fill(wait, cx); }
  bool withdraw(Wait& wait, Context& cx, bool is_unwinding) noexcept { return input_.withdraw(wait, cx, is_unwinding); }
  std::optional<Item> take() { return input_.take(); }
  static bool is_spent() noexcept { return false; }
  bool close(Wait& wait, Context& cx, StreamFailure& failure) noexcept { return input_.close(wait, cx, failure); }
  static void describe(const Wait& wait, Inspector& inspector) { wait.describe(inspector); }

 protected:
  StreamInput<S> input_;
};

}  // namespace rouse::detail
