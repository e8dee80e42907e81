// A chain of coroutines that await one another. The outermost frame is the root. A loop drives the chain, because
// symmetric transfer overflows the stack wherever g++ does not make it a tail call. The root points to the innermost
// frame, so a wake costs the same at any depth.
//
// A root's first poll is a call, as if to a plain function. If the coroutine ends without suspending, it stores its
// outcome straight in its caller's variable and frees its own frame. Only a coroutine that suspends needs the loop.
//
// Only the thread that is polling the root may touch the chain. Between polls, the chain may move to another thread,
// and any one thread may describe it.
#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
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
  /// A root is `in_call` from the start of its first poll until it first suspends.
  enum class Stop : unsigned char { at_start, at_leaf, past_leaf, at_child, with_result, in_call, running };

  Frame() noexcept : outer(this) {}
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  // The two operators are always inlined. Compilers pad a frame differently, and a program that two compilers have
  // built must never allocate with one size and free with the other.
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form is the match
  [[gnu::always_inline]] static void* operator new(std::size_t size) { return pool_allocate(padded(size)); }
  [[gnu::always_inline]] static void operator delete(void* block, std::size_t size) noexcept {
    pool_free(block, padded(size));
  }

  // The functions from here to `describe` must be called on the root.

  /// Runs the chain until it must wait. Returns true once the root has its result.
  bool run(Context& context) noexcept {
    Frame* frame = outer;
    if (frame->stop_ == Stop::at_leaf && !frame->poll_leaf(context)) return false;
    frame->resume(&context);
    return follow(frame, context);
  }

  /// Does the rest of `run`, for a root that has suspended in its call.
  bool run_after_call(Context& context) noexcept;

  /// Takes one step in cancelling the chain. Returns true once nothing is left to wait for. The root then has a result
  /// only if it finished in spite of the cancellation. An exception that no frame can receive any more is stored in
  /// `undelivered`.
  bool drain(Context& context, std::exception_ptr& undelivered) noexcept;

  /// Returns true if the chain waits for a future that has `poll_cancel`. For any other chain, `drain` does nothing.
  bool needs_drain() const noexcept { return outer->stop_ == Stop::at_leaf && outer->leaf->needs_drain(); }

  /// Asks the future that the chain waits for, if the chain owns it.
  Undrained undrained_part() const noexcept {
    if (outer->stop_ != Stop::at_leaf) return {};
    return outer->leaf->undrained_leaf(outer->handle().address());
  }

  /// Drains the chain if anything in it is under way, and then destroys it. A chain with an abandoned part is leaked,
  /// since other threads may have stopped in the middle of using its frames. If the root finishes during the drain,
  /// `take_exception` gets the root's exception, or null.
  void drop(std::exception_ptr (*take_exception)(Frame& root) noexcept) noexcept;

  /// Destroys every frame, innermost first.
  void destroy_chain() noexcept;

  void describe(Inspector& inspector) const;

  void destroy() noexcept { handle().destroy(); }
  bool is_unstarted() const noexcept { return stop_ == Stop::at_start; }
  bool has_result() const noexcept { return stop_ == Stop::with_result; }

  const std::source_location* lambda_with_captures() const noexcept {
    return mark_ == Mark::has_captures ? &function_ : nullptr;
  }

  // The remaining public functions are called by the running coroutine, on its own frame.

  /// Returns the context of the current poll, or null while the coroutine is being cancelled. In that case its next
  /// `co_await` must suspend without polling.
  Context* context() const noexcept { return cx; }

  LockHolder as_holder() const noexcept {
    return {.frame = this, .task = cx != nullptr && cx->poll_state() != nullptr ? cx->poll_state()->task : nullptr};
  }

  /// Records the `co_await` or `co_yield` that the coroutine has reached, for `describe`.
  void reach(std::source_location place) noexcept { ::new (&line) std::source_location(place); }

  void stop_at(ErasedFuture& awaited) noexcept {
    leaf = &awaited;
    stop_ = Stop::at_leaf;
  }

  /// Appends the chain of `root`, which may or may not have started, to this chain. This chain then owns those frames.
  void stop_at(Frame& root) noexcept {
    child = root.outer;
    root.outer = this;
    stop_ = Stop::at_child;
  }

  void stop_with_result() noexcept { stop_ = Stop::with_result; }

 protected:
  ~Frame() = default;

  void note_captures() noexcept { mark_ = Mark::has_captures; }

  void begin(std::coroutine_handle<> handle, std::source_location function) {
    offset_ = static_cast<std::uint16_t>(reinterpret_cast<char*>(this) - static_cast<char*>(handle.address()));
    stop_ = Stop::at_start;
    function_ = function;
    // The pool's blocks are aligned, whereas the handle of a frame that g++ 12 has laid out wrongly is one word off.
    if (reinterpret_cast<std::uintptr_t>(handle.address()) % pool_alignment != 0) [[unlikely]]
      throw_wrong_layout(function);
  }

  /// Prepares an unstarted root for a call, whose outcome goes to `outcome`.
  void begin_call(Context& context, void* outcome) noexcept {
    ROUSE_ASSERT(is_unstarted() && outer == this, "only a root that has not started is called");
    callers_outcome = outcome;
    cx = &context;
    stop_ = Stop::in_call;
  }
  bool is_in_call() const noexcept { return __builtin_expect(static_cast<long>(stop_ == Stop::in_call), 1) != 0; }
  void* outcome_of_call() const noexcept { return callers_outcome; }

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

  /// Goes on from `frame`, which has just stopped, until the chain must wait or the root has its result.
  [[gnu::always_inline]] bool follow(Frame* frame, Context& context) noexcept {
    for (;; frame->resume(&context)) {
      if (frame->stop_ == Stop::with_result) {
        if (frame == this) {
          outer = this;
          return true;
        }
        frame = frame->outer;
        continue;
      }
      if (frame->stop_ == Stop::at_child) {
        frame = frame->child;
        ROUSE_ASSERT(frame->stop_ == Stop::at_start || frame->stop_ == Stop::at_leaf,
                     "the innermost frame of an awaited chain has not started, or waits for a leaf");
        if (frame->stop_ == Stop::at_start || frame->poll_leaf(context)) continue;
      }
      outer = frame;
      return false;
    }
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

  // Stores are most of the cost of starting a coroutine, so each field is first written when it is needed.

  union {
    /// The frame that awaits this frame. In the root, which no frame awaits, this field points to the innermost frame.
    Frame* outer;
    void* callers_outcome;  ///< Valid only while the root is `in_call`.
  };
  union {
    ErasedFuture* leaf;  ///< The awaited future, after a stop at a leaf.
    Frame* child;        ///< The frame to run next. Valid only just after a stop at a child.
    Context* cx;         ///< The context of the poll, while the coroutine runs.
  };
  std::source_location function_;
  union {
    std::source_location line;  ///< Valid once `reach` has been called.
  };
  std::uint16_t offset_;  ///< The distance from the start of the coroutine's memory to this object.
  Stop stop_;
  /// Two facts share this byte, which saves a store.
  enum class Mark : unsigned char {
    none,
    has_captures,  ///< The coroutine is a lambda with captures. Only `spawn` asks.
    abandoned,     ///< The root's chain has resumed during a drain and reached another `co_await`, and will not resume
                   ///< again.
  } mark_ = Mark::none;
};

}  // namespace rouse::detail
