#include <rouse/detail/flow/from_awaitable.hpp>

#include <system_error>

#include <rouse/core/errors.hpp>

namespace rouse::detail {

// A library that destroys a coroutine expects the awaiter to die in that call, as it would in the coroutine's frame.
FromAwaitablePromise::~FromAwaitablePromise() {
  if (!wait_.was_resumed_) wait_.destroy_operand();
  wait_.done_.open();
}

// `await_resume` is called here and not in the next poll, because what it reads may last only as long as this call.
FromAwaitablePromise::Coroutine ForeignWait::make_coroutine(ForeignWait& wait) {
  wait.was_resumed_ = true;
  wait.resume();
  co_return;
}

void ForeignWait::begin() {
  const ForeignHandle handle = make_coroutine(*this).handle;
  try {
    suspend(handle).resume();
  } catch (...) {
    // After an exception nobody else will resume the coroutine.
    if (!done_.poll(Waker())) handle.destroy();
    throw;
  }
  under_way_.open();
}

bool ForeignWait::poll_end(Context& cx) noexcept {
  if (!done_.poll(cx.waker())) return false;
  under_way_.close();
  return true;
}

void ForeignWait::throw_destroyed() {
  throw std::system_error(Errc::closed,
                          "the awaitable of from_awaitable destroyed its coroutine instead of resuming it");
}

}  // namespace rouse::detail
