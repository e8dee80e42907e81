// One task's life, with two workers, a waker, a handle and an inspector. They use the state word as `TaskHeader` does,
// and each field that it guards is checked for races.
#include <rouse/detail/task/task_state.hpp>

#include <cstdint>
#include <utility>

#include "core/parker.hpp"
#include "model.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

struct Task {
  TaskState state;
  Plain<int> future_polls;
  Plain<bool> has_outcome;
  Plain<int> listeners;
};

class TaskLife final : public Model {
 public:
  TaskLife() {
    if (!waker_is_own_clone_) task_->state.retain();  // the waker's
    task_->state.retain();                            // the inspector's
  }

  void thread(unsigned index) override {
    if (index < 2) work();
    if (index == 2) wake();
    if (index == 3) hold_handle();
    if (index == 4) inspect();
  }

  void verify() override {
    check(destructions_ == 1, "the task is destroyed once");
    check(disposals_ == 1, "the outcome is taken or disposed of once");
    check(listeners_called_ == listeners_added_, "each listener is called once");
  }

 private:
  enum Queue : std::uint32_t { empty, holds_task, closed };

  void enqueue() {
    check(queue_.exchange(holds_task, std::memory_order_release) == empty, "a task is queued once, until complete");
    futex_wake(queue_);
  }

  void work() {
    for (std::uint32_t seen = empty; seen != closed;) {
      seen = holds_task;
      if (queue_.compare_exchange_strong(seen, empty, std::memory_order_acquire, std::memory_order_relaxed)) {
        poll(task_->state.begin_poll());
      } else {
        futex_wait(queue_, empty, {});
      }
    }
    futex_wake(queue_);  // the other worker may be asleep too
  }

  void poll(bool cancelled) {
    task_->future_polls = task_->future_polls + 1;
    // It clones its waker, and another thread may release the clone before it has been counted.
    const int own_references = std::exchange(clones_left_, 0);
    if (own_references > 0) cloned_.unpark();
    if (cancelled || (event_.load(std::memory_order_relaxed) && yields_left_ == 0)) return finish(own_references);
    const bool woke_self = yields_left_ > 0;
    if (woke_self) --yields_left_;
    if (woke_self && maybe()) {
      task_->state.yield(own_references);
      return enqueue();
    }
    if (task_->state.end_poll(woke_self, own_references)) enqueue();
  }

  void finish(int own_references) {
    task_->has_outcome = true;
    const TaskState::Completion completion = task_->state.finish(own_references, [this] { dispose_of_outcome(); });
    if (completion.has_listeners) {
      call_listeners();
      release();
    } else if (completion.was_last_reference) {
      destroy();
    }
    check(queue_.exchange(closed, std::memory_order_relaxed) == empty, "a running task is in no queue");
    futex_wake(queue_);
  }

  // The event is relaxed, so only the wake can make it visible to the poll.
  void wake() {
    if (waker_is_own_clone_) cloned_.park();
    if (maybe() && task_->state.wake()) enqueue();
    if (!cancels_ || maybe()) event_.store(true, std::memory_order_relaxed);
    if (maybe()) {
      if (task_->state.wake()) enqueue();
      return release();
    }
    const TaskState::Duty duty = maybe() ? task_->state.wake_and_release() : task_->state.wake_and_begin_poll();
    if (duty == TaskState::Duty::poll || duty == TaskState::Duty::drain) poll(duty == TaskState::Duty::drain);
    if (duty == TaskState::Duty::enqueue) enqueue();
    if (duty == TaskState::Duty::destroy) destroy();
  }

  void hold_handle() {
    for (unsigned left = choose(3); left > 0; --left) add_listener();
    if (cancels_ && task_->state.cancel()) enqueue();
    if (listeners_added_ > 0 && maybe()) {
      joiner_.park();
      check(task_->state.is_complete(), "listeners are called only for a complete task");
    }
    if (!task_->state.is_complete() && task_->state.drop_handle()) return;
    dispose_of_outcome();
    if (task_->state.is_last_reference() || task_->state.release()) destroy();
  }

  void add_listener() {
    if (!task_->state.claim_listeners()) return;
    task_->listeners = task_->listeners + 1;
    ++listeners_added_;
    if (!task_->state.publish_listeners()) call_listeners();
  }

  void call_listeners() {
    listeners_called_ += task_->listeners;
    task_->listeners = 0;
    joiner_.unpark();
  }

  void inspect() {
    spin(1);
    if (std::uint32_t seen = holds_task;
        maybe() && queue_.compare_exchange_strong(seen, empty, std::memory_order_acquire, std::memory_order_relaxed)) {
      task_->state.settle();
      enqueue();
    }
    if (task_->state.begin_inspection()) {
      const int polls = task_->future_polls;
      spin(1);
      check(task_->future_polls == polls && !task_->has_outcome, "an inspected future stays as it is");
      task_->state.end_inspection();
    }
    release();
  }

  void dispose_of_outcome() {
    check(task_->has_outcome, "there is an outcome to dispose of");
    task_->has_outcome = false;
    ++disposals_;
  }

  void release() {
    if (task_->state.release()) destroy();
  }

  void destroy() {
    check(disposals_ == 1, "the outcome goes before the task");
    ++destructions_;
    delete task_;
  }

  Task* const task_ = new Task;
  Atomic<std::uint32_t> queue_{holds_task};
  Atomic<bool> event_{false};
  Parker joiner_;
  Parker cloned_;

  const bool waker_is_own_clone_ = maybe();
  int clones_left_ = waker_is_own_clone_ ? 1 : 0;
  const bool cancels_ = choose(3) == 0;
  unsigned yields_left_ = choose(3);
  int listeners_added_ = 0;
  int listeners_called_ = 0;
  int disposals_ = 0;
  int destructions_ = 0;
};

}  // namespace

int main() { return holds<TaskLife>("task state", 200'000) ? 0 : 1; }
