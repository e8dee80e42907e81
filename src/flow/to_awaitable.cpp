#include <rouse/detail/flow/to_awaitable.hpp>

#include <mutex>

namespace rouse::detail {

/// The awaiter, the done callback and the posted job share this state, and `mutex` guards all of it.
struct Continuation::State {
  void resume() {
    std::unique_lock guard(mutex);
    const std::coroutine_handle<> coroutine = std::exchange(suspended, nullptr);
    guard.unlock();
    if (coroutine) coroutine.resume();
  }

  /// It is held during `post`, so that `withdraw` waits for that call. It is recursive because `post` may run its job
  /// at once.
  std::recursive_mutex mutex;
  std::coroutine_handle<> suspended;
  Post post;
  bool is_done = false;
};

std::function<void()> Continuation::prepare(Post post) {
  state_ = std::make_shared<State>();
  state_->post = std::move(post);
  return [state = state_] {
    std::unique_lock guard(state->mutex);
    state->is_done = true;
    if (!state->suspended) return;
    if (const Post own = std::exchange(state->post, nullptr)) return own([state] { state->resume(); });
    guard.unlock();
    state->resume();
  };
}

bool Continuation::suspend(std::coroutine_handle<> coroutine) noexcept {
  const std::shared_ptr<State> state = state_;
  const std::lock_guard guard(state->mutex);
  if (!state->is_done) state->suspended = coroutine;
  return !state->is_done;
}

void Continuation::withdraw() noexcept {
  const std::lock_guard guard(state_->mutex);
  state_->suspended = nullptr;
  state_->post = nullptr;  // It may refer to an executor that the task outlives.
}

}  // namespace rouse::detail
