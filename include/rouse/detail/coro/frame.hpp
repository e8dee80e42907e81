// A chain of coroutines that await one another. A loop drives it, because symmetric transfer overflows the stack
// wherever g++ does not make it a tail call. The root knows the innermost frame, so a wake costs the same at any depth.
#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <source_location>

#include <rouse/core/context.hpp>
#include <rouse/core/inspector.hpp>
#include <rouse/detail/core/boxed.hpp>
#include <rouse/detail/core/erased_future.hpp>
#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

/// The part of a coroutine's promise that does not depend on its result.
class Frame {
 public:
  /// Why the coroutine last stopped.
  enum class Stop : unsigned char { at_start, at_leaf, at_child, with_result };

  Frame() noexcept = default;
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  // These are always inlined, so that a program which two compilers have built never mixes their sizes.
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form is the match
  [[gnu::always_inline]] static void* operator new(std::size_t size) { return pool_allocate(padded(size)); }
  [[gnu::always_inline]] static void operator delete(void* block, std::size_t size) noexcept {
    pool_free(block, padded(size));
  }

  // These five are called on the root.

  /// Runs the chain until it must wait. True once the root has its result.
  bool run(Context& context) noexcept {
    Frame* frame = outer_;
    if (frame->stop_ == Stop::at_leaf && !frame->leaf->poll(context)) return false;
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
        if (frame->stop_ == Stop::at_start || frame->leaf->poll(context)) continue;
      }
      outer_ = frame;
      return false;
    }
  }

  /// True once nothing is left to wait for. The root then has a result only if it finished after all. An exception that
  /// no frame can receive any more goes to `undelivered`.
  bool drain(Context& context, std::exception_ptr& undelivered) noexcept;

  /// True if the chain waits for a future that has `poll_cancel`. If it does not, `drain` does nothing.
  bool needs_drain() const noexcept { return outer_->stop_ == Stop::at_leaf && outer_->leaf->needs_drain(); }

  /// Destroys every frame, innermost first.
  void destroy_chain() noexcept;

  void describe(Inspector& inspector) const;

  void destroy() noexcept { handle().destroy(); }
  bool has_result() const noexcept { return stop_ == Stop::with_result; }

  // These are called by the running coroutine.

  /// Null while it is being cancelled: its next `co_await` must then suspend without polling.
  Context* context() const noexcept { return cx; }

  void reach(std::source_location line) noexcept { line_ = line; }

  void stop_at(ErasedFuture& awaited) noexcept {
    leaf = &awaited;
    stop_ = Stop::at_leaf;
  }

  /// Joins another chain, started or not, to the end of this one, which then owns it.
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
    // The pool's blocks are aligned, and a misplaced handle is one word off.
    if (reinterpret_cast<std::uintptr_t>(handle.address()) % pool_alignment != 0) [[unlikely]]
      throw_wrong_layout(function);
  }

 private:
  /// No compiler says how a frame must be aligned, so the pool aligns it by its size. g++ makes that a multiple of the
  /// alignment, as for any type, but clang does not.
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

  void resume(Context* with) noexcept {
    cx = with;
    handle().resume();
  }

  /// The frame that awaits this one. In the root, the innermost frame.
  Frame* outer_ = this;
  union {
    ErasedFuture* leaf = nullptr;
    Frame* child;  ///< The frame to go on with. It is valid only just after stopping.
    Context* cx;   ///< While it runs.
  };
  std::source_location function_;
  std::source_location line_;
  std::uint32_t offset_ = 0;  ///< From the start of the coroutine's memory.
  Stop stop_ = Stop::at_start;
  /// In the root: it resumed during a drain and has reached another `co_await`, so it will not resume again.
  bool abandoned_ = false;
};

}  // namespace rouse::detail
