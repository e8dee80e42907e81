#include <rouse/fiber/fiber.hpp>

#include <bit>
#include <stdexcept>
#include <string>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/runtime/unhandled.hpp>

#include "coro/unwinding.hpp"
#include "fiber/stack.hpp"
#include "thread/tls_context.hpp"

namespace rouse {
namespace detail {
namespace {

unsigned checked_stack_size(std::size_t size) {
  if (size < FiberOptions::least_stack_size || size > FiberOptions::most_stack_size) {
    throw std::invalid_argument("a fiber's stack_size must be from 16 kB to 1 GB, not " + std::to_string(size) +
                                " bytes");
  }
  return static_cast<unsigned>(std::bit_ceil(size));
}

[[noreturn, gnu::noinline]] void throw_misplaced_wait(const FiberState* fiber) {
  throw_usage_error(fiber ? "rouse::wait() was called in a coroutine or a poll() that a fiber is waiting for, and not "
                            "by the fiber itself: use co_await there, or await another rouse::fiber()"
                          : "rouse::wait() was called outside a fiber: use co_await in a coroutine, rouse::block_on() "
                            "on a plain thread, or run the caller with rouse::fiber()");
}

}  // namespace

FiberState::FiberState(const FiberOptions& options, std::source_location place, bool has_destructor)
    : made_at_(place), stack_size_(checked_stack_size(options.stack_size)), has_destructor_(has_destructor) {}

// This function is not inlined even across files, so that each call looks up the thread context anew. The fiber may
// have changed threads since the previous call.
[[gnu::noinline]] Stack* FiberState::begin_wait(ErasedFuture& leaf, bool is_shield, std::source_location place) {
  FiberState* const fiber = tls_context.services.fiber;
  if (fiber == nullptr || fiber->is_waiting()) [[unlikely]]
    throw_misplaced_wait(fiber);
  fiber->leaf_ = &leaf;
  fiber->waits_at_ = place;

  // A fiber that swallows `Cancelled` in a loop must still yield its worker to other tasks.
  fiber->refuses_wait_ = fiber->cancelled_ && !is_shield;
  if (fiber->refuses_wait_) [[unlikely]] {
    fiber->cx_->waker().wake_by_ref();
  } else if (leaf.poll(*fiber->cx_)) {
    fiber->leaf_ = nullptr;
    return nullptr;
  }
  return fiber->stack_;
}

// Only the first poll of an awaited future runs on the fiber's stack. Later polls run here, on the poller's stack, so a
// needless wake costs no switch of stacks.
bool FiberState::step(Context& cx, bool cancel) {
  const Override innermost(tls_context.services.fiber, this);
  const bool is_first = leaf_ == nullptr;
  ROUSE_ASSERT(is_first == (stack_ == nullptr), "a fiber is polled only before its start or while it is suspended");
  ROUSE_ASSERT(is_first || !leaf_->has_outcome(), "a fiber stays suspended only until its future has ended");
  ROUSE_ASSERT(cancel || !cancelled_, "a cancelled fiber is only drained, and never polled");
  if (is_first) {
    if (cancel && !has_destructor_) return true;
    cancelled_ = cancel;
    start();
  } else {
    stack_->prefetch_around(leaf_);
    if (!(cancel ? drain_leaf(cx) : leaf_->poll(cx))) return false;
  }

  cx_ = &cx;
  leaf_ = nullptr;
  stack_->enter();
  if (leaf_) return false;
  std::exchange(stack_, nullptr)->destroy();
  under_way_.close();
  return true;
}

bool FiberState::drain_leaf(Context& cx) noexcept {
  cancelled_ = true;
  UnwindingScope unwinding(cx, true);
  if (!leaf_->drain(unwinding.context)) return false;
  if (std::exception_ptr thrown = refuses_wait_ ? leaf_->discard_outcome() : nullptr) report_here(std::move(thrown));
  return true;
}

// The function is not inlined, because `step` would then save more registers at each switch.
[[gnu::noinline]] void FiberState::start() {
  stack_ = &Stack::make(stack_size_, [](void* self) noexcept { static_cast<FiberState*>(self)->run(); }, this);
  under_way_.open();
}

std::exception_ptr FiberState::current_failure() const noexcept {
  try {
    throw;
  } catch (const Cancelled&) {
    return cancelled_ ? nullptr : std::current_exception();
  } catch (...) {
    return std::current_exception();
  }
}

void FiberState::describe(Inspector& inspector) const {
  if (!inspector.is_brief()) inspector.frame("a fiber", made_at_);
  if (!leaf_) return;
  inspector.owns_frame(this);
  inspector.frame(waits_at_.function_name(), waits_at_);
  leaf_->describe(inspector);
}

}  // namespace detail

bool in_fiber() noexcept {
  const detail::FiberState* fiber = detail::thread_context().services.fiber;
  return fiber != nullptr && !fiber->is_waiting();
}

}  // namespace rouse
