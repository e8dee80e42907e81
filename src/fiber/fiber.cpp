#include <rouse/fiber/fiber.hpp>

#include <bit>
#include <stdexcept>
#include <string>

#include "core/thread_ambient.hpp"
#include "fiber/stack.hpp"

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

[[noreturn, gnu::noinline]] void throw_misplaced_wait(const FiberCore* fiber) {
  throw_usage_error(fiber ? "rouse::wait() was called in a coroutine or a poll() that a fiber is waiting for, and not "
                            "by the fiber itself: use co_await there, or await another rouse::fiber()"
                          : "rouse::wait() was called outside a fiber: use co_await in a coroutine, rouse::block_on() "
                            "on a plain thread, or run the caller with rouse::fiber()");
}

}  // namespace

FiberCore::FiberCore(const FiberOptions& options, std::source_location place)
    : made_at_(place), stack_size_(checked_stack_size(options.stack_size)) {}

// Not inlined even across files, so that the thread's record is looked up anew in each call.
[[gnu::noinline]] void FiberCore::wait(Leaf& leaf, bool is_shield, std::source_location place) {
  FiberCore* const fiber = thread_ambient.fiber;
  if (fiber == nullptr || fiber->is_waiting()) [[unlikely]]
    throw_misplaced_wait(fiber);
  fiber->leaf_ = &leaf;
  fiber->waits_at_ = place;

  // A fiber that swallows `Cancelled` in a loop must still leave its worker to others.
  const bool is_refused = fiber->cancelled_ && !is_shield;
  if (is_refused) [[unlikely]]
    fiber->cx_->waker().wake_by_ref();
  if (is_refused || !leaf.poll(*fiber->cx_)) fiber->stack_->leave();
  fiber->leaf_ = nullptr;

  if (!fiber->cancelled_) [[likely]]
    return;
  if (const std::exception_ptr thrown = is_refused ? leaf.discard_outcome() : nullptr) std::rethrow_exception(thrown);
  if (!leaf.has_outcome()) throw Cancelled();
}

// Only a future's first poll is on the fiber's stack. The later ones are here, so a needless wake costs no switch.
bool FiberCore::step(Context& cx, bool cancel) {
  Ambient& here = thread_ambient;
  const Override innermost(here.fiber, this);
  if (cancel) [[unlikely]] {
    cancelled_ = true;
    if (!leaf_) return true;
    const Override unwinding(here.unwinding, true);
    if (!leaf_->drain(cx)) return false;
  } else if (!leaf_) {
    start();
  } else if (!leaf_->poll(cx)) {
    return false;
  }

  cx_ = &cx;
  stack_->enter();
  if (leaf_) return false;
  std::exchange(stack_, nullptr)->destroy();
  under_way_.close();
  return true;
}

void FiberCore::start() {
  stack_ = &Stack::make(stack_size_, [](void* self) noexcept { static_cast<FiberCore*>(self)->run(); }, this);
  under_way_.open("fiber");
}

std::exception_ptr FiberCore::current_failure() const noexcept {
  try {
    throw;
  } catch (const Cancelled&) {
    return cancelled_ ? nullptr : std::current_exception();
  } catch (...) {
    return std::current_exception();
  }
}

void FiberCore::describe(Inspector& inspector) const {
  inspector.frame("a fiber", made_at_);
  if (!leaf_) return;
  inspector.frame(waits_at_.function_name(), waits_at_);
  leaf_->describe(inspector);
}

}  // namespace detail

bool in_fiber() noexcept {
  const detail::FiberCore* fiber = detail::ambient().fiber;
  return fiber != nullptr && !fiber->is_waiting();
}

}  // namespace rouse
