// A chain of coroutines that await one another. The outermost frame is the root. A loop drives the chain, because
// symmetric transfer overflows the stack wherever g++ does not make it a tail call. The root points to the innermost
// frame, so a wake costs the same at any depth.
//
// Only the thread that is polling the root may touch the chain. Between polls, the chain may move to another thread,
// and any one thread may describe it.
#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <source_location>

#include <rouse/core/context.hpp>
#include <rouse/core/inspector.hpp>
#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/boxed.hpp>
#include <rouse/detail/core/erased_future.hpp>
#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

/// Returns true while a coroutine or a fiber drains the future that it waits for, and will unwind afterwards. Unlike
/// `cx.is_unwinding()`, the answer is also right for a context that a user's combinator has made afresh.
bool is_unwinding(const Context& cx) noexcept;

/// The part of a coroutine's promise that does not depend on the type of its result.
class Frame {
 public:
  /// Why the coroutine last stopped. Only builds with assertions record that a coroutine is `running`. A coroutine is
  /// `past_leaf` once its leaf has ended, so that `drop` does not look for that leaf if the coroutine calls `exit()`.
  enum class Stop : unsigned char { at_start, at_leaf, past_leaf, at_child, with_result, running };

  Frame() noexcept = default;
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  // The two operators are always inlined. Compilers pad a frame differently, and a program that two compilers have
  // built must never allocate with one size and free with the other.
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form is the match
  [[gnu::always_inline]] static void* operator new(std::size_t size) { return pool_allocate(padded(size)); }
  [[gnu::always_inline]] static void operator delete(void* block, std::size_t size) noexcept {
    pool_free(block, padded(size));
  }

  // `run`, `drain`, `needs_drain`, `undrained_part`, `drop`, `destroy_chain` and `describe` must be called on the root.

  /// Runs the chain until it must wait. Returns true once the root has its result.
  bool run(Context& context) noexcept {
    Frame* frame = outer_;
    if (frame->stop_ == Stop::at_leaf && !frame->poll_leaf(context)) return false;
    for (;;) {
      frame->resume(&context);
      if (frame->stop_ == Stop::with_result) {
        if (frame == this) {
          outer_ = this;
          return true;
        }
        frame = frame->outer_;
        continue;
      }
      if (frame->stop_ == Stop::at_child) {
        frame = frame->child;
        ROUSE_ASSERT(frame->stop_ == Stop::at_start || frame->stop_ == Stop::at_leaf,
                     "the innermost frame of an awaited chain has not started, or waits for a leaf");
        if (frame->stop_ == Stop::at_start || frame->poll_leaf(context)) continue;
      }
      outer_ = frame;
      return false;
    }
  }

  /// Takes one step in cancelling the chain. Returns true once nothing is left to wait for. The root then has a result
  /// only if it finished in spite of the cancellation. An exception that no frame can receive any more is stored in
  /// `undelivered`.
  bool drain(Context& context, std::exception_ptr& undelivered) noexcept;

  /// Returns true if the chain waits for a future that has `poll_cancel`. For any other chain, `drain` does nothing.
  bool needs_drain() const noexcept { return outer_->stop_ == Stop::at_leaf && outer_->leaf->needs_drain(); }

  /// Asks the future that the chain waits for, if the chain owns it.
  Undrained undrained_part() noexcept {
    if (outer_->stop_ != Stop::at_leaf) return {};
    return outer_->leaf->undrained_leaf(outer_->handle().address());
  }

  /// Drains the chain if anything in it is under way, and then destroys it. A chain with an abandoned part is leaked,
  /// since other threads may have stopped in the middle of using its frames. If the root finishes during the drain,
  /// `take_exception` gets the root's exception, or null.
  void drop(std::exception_ptr (*take_exception)(Frame& root) noexcept) noexcept;

  /// Destroys every frame, innermost first.
  void destroy_chain() noexcept;

  void describe(Inspector& inspector) const;

  void destroy() noexcept { handle().destroy(); }
  bool has_result() const noexcept { return stop_ == Stop::with_result; }

  // The remaining public functions are called by the running coroutine, on its own frame.

  /// Returns the context of the current poll, or null while the coroutine is being cancelled. In that case its next
  /// `co_await` must suspend without polling.
  Context* context() const noexcept { return cx; }

  /// Records the `co_await` that the coroutine has reached, for `describe`.
  void reach(std::source_location line) noexcept { line_ = line; }

  void stop_at(ErasedFuture& awaited) noexcept {
    leaf = &awaited;
    stop_ = Stop::at_leaf;
  }

  /// Appends the chain of `root`, which may or may not have started, to this chain. This chain then owns those frames.
  void stop_at(Frame& root) noexcept {
    child = root.outer_;
    root.outer_ = this;
    stop_ = Stop::at_child;
  }

  void stop_with_result() noexcept { stop_ = Stop::with_result; }

 protected:
  ~Frame() = default;

  void begin(std::coroutine_handle<> handle, std::source_location function) {
    offset_ = static_cast<std::uint32_t>(reinterpret_cast<char*>(this) - static_cast<char*>(handle.address()));
    function_ = function;
    // The pool's blocks are aligned, whereas the handle of a frame that g++ 12 has laid out wrongly is one word off.
    if (reinterpret_cast<std::uintptr_t>(handle.address()) % pool_alignment != 0) [[unlikely]]
      throw_wrong_layout(function);
  }

 private:
  /// No compiler tells `operator new` how a frame must be aligned, so the pool infers the alignment from the size. g++
  /// makes the size a multiple of the alignment, as for any type, but clang does not.
  [[gnu::always_inline]] static std::size_t padded(std::size_t size) noexcept {
#ifdef __clang__
    return (size + frame_alignment - 1) / frame_alignment * frame_alignment;
#else
    return size;
#endif
  }

  [[noreturn]] static void throw_wrong_layout(std::source_location function);

  std::coroutine_handle<> handle() noexcept {
    return std::coroutine_handle<>::from_address(reinterpret_cast<char*>(this) - offset_);
  }

  bool poll_leaf(Context& context) noexcept {
    if (!leaf->poll(context)) return false;
    stop_ = Stop::past_leaf;
    return true;
  }

  void resume(Context* with) noexcept {
    ROUSE_ASSERT(stop_ != Stop::running, "a frame is resumed only while it is suspended, so by one thread at a time");
    ROUSE_ASSERT(stop_ != Stop::at_leaf && (stop_ != Stop::past_leaf || leaf->has_outcome()),
                 "a frame is resumed only once its leaf has an outcome");
#ifdef ROUSE_ASSERTIONS
    stop_ = Stop::running;
#endif
    cx = with;
    handle().resume();
  }

  /// The frame that awaits this frame. In the root, which no frame awaits, this field points to the innermost frame.
  Frame* outer_ = this;
  union {
    ErasedFuture* leaf = nullptr;  ///< The awaited future, after a stop at a leaf.
    Frame* child;                  ///< The frame to run next. Valid only just after a stop at a child.
    Context* cx;                   ///< The context of the poll, while the coroutine runs.
  };
  std::source_location function_;
  std::source_location line_;
  std::uint32_t offset_ = 0;  ///< The distance from the start of the coroutine's memory to this object.
  Stop stop_ = Stop::at_start;
  /// Set in the root once the chain has resumed during a drain and reached another `co_await`. The chain will not
  /// resume again.
  bool abandoned_ = false;
};

}  // namespace rouse::detail
