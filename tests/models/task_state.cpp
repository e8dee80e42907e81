// The life of one real task on two real workers, while other threads wake it, join it, cancel it and inspect it. The
// future's state and the outcome are checked for races. The task is on the heap, so a miscounted reference shows as a
// leak or a use after free.
#include <memory>
#include <source_location>
#include <utility>

#include "model.hpp"
#include "runtime.hpp"

namespace rouse::model {
namespace {

using detail::Parker;
using detail::Plain;

class TaskLife final : public Model {
 public:
  TaskLife() {
    if (!waker_is_own_clone_) waker_ = reference_;
  }

  void thread(unsigned index) override {
    if (index < 2) run_worker(runtime_.core(index));
    if (index == 2) wake();
    if (index == 3) hold_handle();
    if (index == 4) inspect();
  }

  void verify() override {
    check(users_of_workers_ == 0, "the future is destroyed once");
    check(listeners_called_ == listeners_added_, "each listener is called once");
  }

 private:
  using Outcome = std::unique_ptr<Plain<int>>;
  enum class Cancel { never, by_handle, by_shutdown };

  /// Keeps the workers running for as long as it lives.
  struct StopAfterLastUser {
    void operator()(TaskLife* model) const {
      if (--model->users_of_workers_ == 0) model->runtime_.stop_threads();
    }
  };
  using WorkersInUse = std::unique_ptr<TaskLife, StopAfterLastUser>;

  class Subject {
   public:
    explicit Subject(TaskLife* model) : model_(model) {}
    Subject(Subject&&) = default;
    ~Subject() {
      if (!model_) return;
      model_->future_state_ = destroyed;
      model_->has_cloned_.unpark();  // The task may have been cancelled before its first poll.
    }
    Poll<Outcome> poll(Context& cx) { return model_->poll_subject(cx); }

   private:
    WorkersInUse model_;
  };

  /// Whoever frees the task must have seen all that the holders of the other references did with it.
  struct Cell final : detail::TaskCell<Subject> {
    using TaskCell::TaskCell;
    ~Cell() override { canary = 0; }

    Plain<int> canary = 1;
  };

  static constexpr int destroyed = -1;

  Poll<Outcome> poll_subject(Context& cx) {
    future_state_ = future_state_ + 1;
    if (waker_is_own_clone_ && future_state_ == 1) {
      // The waking thread may release this clone before the end of the poll has counted it.
      waker_ = cx.waker();
      has_cloned_.unpark();
    }
    if (yields_left_ > 0) {
      --yields_left_;
      cx.waker().wake_by_ref();
      return pending;
    }
    if (!event_.load(std::memory_order_relaxed)) return pending;
    return std::make_unique<Plain<int>>(1);
  }

  void wake() {
    if (waker_is_own_clone_) has_cloned_.park();
    if (maybe()) waker_.wake_by_ref();
    dawdle(30);
    // The event is relaxed, so only the wake can make it visible to the poll.
    auto set_event_and_wake = [this, waker = std::move(waker_), in_use = WorkersInUse(this)]() mutable {
      if (cancel_ == Cancel::never || maybe()) event_.store(true, std::memory_order_relaxed);
      maybe() ? waker.wake_by_ref() : waker.wake();
    };
    // A wake from another task goes through the LIFO slot.
    maybe() ? runtime_.spawn(std::move(set_event_and_wake)) : set_event_and_wake();
  }

  void hold_handle() {
    JoinHandle<Outcome> handle(task_);
    runtime_.start(task_);
    dawdle(30);
    for (unsigned left = choose(3); left > 0; --left) {
      ++listeners_added_;
      handle.on_done([this] {
        check(future_state_ == destroyed, "a listener is called only when the future is gone");
        ++listeners_called_;
      });
    }
    if (cancel_ == Cancel::by_handle) handle.cancel();
    if (cancel_ == Cancel::by_shutdown) runtime_.cancel_tasks();
    const auto join = [this](Context& cx) -> Poll<void> {
      return task_.join(cx.waker()) ? Poll<void>(ready) : pending;
    };
    if (maybe() && run(poll_fn(join), true) && task_.has_value()) check(*handle.take() == 1, "the outcome is whole");
  }

  void inspect() {
    dawdle(60);
    if (maybe()) register_queued_tasks(runtime_);
    if (task_.state.begin_inspection()) {
      const int before = future_state_;
      detail::spin(1);
      check(before != destroyed && future_state_ == before, "an inspected future stays as it is");
      task_.state.end_inspection();
    }
    check(task_.canary == 1, "a reference keeps the task alive");
    reference_ = {};
  }

  const bool waker_is_own_clone_ = maybe();
  const Cancel cancel_ = maybe() ? Cancel::never : static_cast<Cancel>(1 + choose(2));
  unsigned yields_left_ = choose(3);
  unsigned users_of_workers_ = 2;  ///< They are the task's future and its waker.
  int listeners_added_ = 0;
  int listeners_called_ = 0;

  Plain<int> future_state_;  ///< Counts the polls.
  detail::Atomic<bool> event_{false};
  Parker has_cloned_;

  Runtime runtime_{2};
  Cell& task_ = *new Cell(runtime_, std::source_location::current(), Subject(this));
  Waker reference_ = detail::LentWaker(task_).get();  ///< The inspector holds this.
  Waker waker_;
};

}  // namespace
}  // namespace rouse::model

int main() { return rouse::model::holds<rouse::model::TaskLife>("task state", 60'000) ? 0 : 1; }
