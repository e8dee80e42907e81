#include <rouse/detail/task/task_header.hpp>

#include <atomic>
#include <string>
#include <utility>

#include <rouse/detail/task/scheduler.hpp>

#include "core/chaos.hpp"
#include "task/task_extras.hpp"
#include "thread/exit.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

bool is_on_a_core_of(const Scheduler* scheduler) noexcept {
  return tls_context.services.scheduler == scheduler && tls_context.services.core != nullptr;
}

}  // namespace

TaskExtras* OwnedExtras::make_named(std::string_view name) { return new TaskExtras{.name = std::string(name)}; }

void OwnedExtras::try_make() noexcept {
  if (!pointer_) pointer_ = new (std::nothrow) TaskExtras;
}

void OwnedExtras::destroy() noexcept { delete pointer_; }

std::string_view TaskHeader::name() const noexcept { return is_named ? extras_->name : std::string_view(); }

std::uint64_t TaskHeader::id() const noexcept { return scheduler->task_id(registry, serial); }

void TaskHeader::make_room_for_wake_time() noexcept { extras_.try_make(); }

void TaskHeader::note_wake_time(std::int64_t now) noexcept {
  if (extras_ && extras_->woken_at.load(std::memory_order_relaxed) == 0) {
    extras_->woken_at.store(now, std::memory_order_relaxed);
  }
}

std::int64_t TaskHeader::take_wake_time() noexcept {
  return extras_ ? extras_->woken_at.exchange(0, std::memory_order_relaxed) : 0;
}

// What a task does with its own waker is noted in the poll state, and `run_task` applies it when the poll ends.
void TaskHeader::retain() noexcept {
  if (tls_context.poll.task == this) {
    ++tls_context.poll.own_references;
  } else {
    state.retain();
  }
}

void TaskHeader::release() noexcept {
  if (tls_context.poll.task == this) {
    --tls_context.poll.own_references;
  } else if (state.release()) {
    delete this;
  }
}

void TaskHeader::wake_by_ref() noexcept {
  if (tls_context.poll.task == this) {
    tls_context.poll.woke_self = true;
  } else if (is_on_a_core_of(scheduler) && state.looks_idle()) {
    state.retain();
    scheduler->wake_on_core(*this);
  } else if (state.wake()) {
    scheduler->schedule(*this);
  }
}

void TaskHeader::wake_and_release() noexcept {
  if (is_on_a_core_of(scheduler) && state.looks_idle()) return scheduler->wake_on_core(*this);
  deliver_wake();
}

void TaskHeader::apply(TaskState::Action action) noexcept {
  if (action == TaskState::Action::enqueue) scheduler->schedule(*this);
  if (action == TaskState::Action::destroy) delete this;
}

void TaskHeader::cancel() noexcept {
  if (state.cancel()) scheduler->schedule(*this);
}

void TaskHeader::finish(int own_references) noexcept {
  // This comes first, so that whoever sees the task end can spawn another in its place.
  if (holds_admission) scheduler->release_admission();
  const TaskState::Completion completion = state.finish(own_references, [this] { dispose_of_outcome(); });
  racy_point();
  if (completion.has_listeners) {
    call_listeners();
    release();
  } else if (completion.was_last_reference) {
    delete this;
  }
}

void TaskHeader::call_listeners() noexcept {
  ROUSE_ASSERT(state.is_complete(), "listeners are called only for a complete task");
  Waker joiner(joiner_);
  // The newest listener is in front, so the list is reversed first.
  DoneListener* oldest = nullptr;
  for (DoneListener* listener = listeners_; listener;) {
    oldest = std::exchange(listener, std::exchange(listener->next_listener, oldest));
  }
  while (oldest) std::exchange(oldest, oldest->next_listener)->task_done();
  joiner.wake();
}

bool TaskHeader::join(const Waker& waker) noexcept {
  if (joiner_ == WakerAccess::target(waker)) return state.is_complete();
  return !replace_joiner(waker);
}

void TaskHeader::refuse_endless_wait() const {
  if (own_thread_is_exiting() && tls_context.services.scheduler != scheduler) [[unlikely]] {
    if (exiting_task() == this || !scheduler->runs_on_other_threads()) throw Cancelled();
  }
  const Services& here = tls_context.services;
  if (here.is_blocked && here.local_scheduler == scheduler && !scheduler->runs_on_other_threads()) [[unlikely]] {
    throw_usage_error(
        "rouse::block_on() waits for a task of a LocalRuntime, and blocks the only thread that can run that task: use "
        "LocalRuntime::block_on()");
  }
}

// Returns false if the task is complete.
bool TaskHeader::replace_joiner(Waker waker) noexcept {
  const bool published = joiner_ != nullptr || listeners_ != nullptr;
  if (published && !state.claim_listeners()) return false;
  const Waker replaced(std::exchange(joiner_, WakerAccess::detach(std::move(waker))));
  if (joiner_ == nullptr && listeners_ == nullptr) return !state.is_complete();
  racy_point();
  if (state.publish_listeners()) return true;

  // The task completed while the handle had the listeners, so the handle calls them. The joiner needs no wake.
  const Waker unused(std::exchange(joiner_, nullptr));
  call_listeners();
  return false;
}

void TaskHeader::add_listener(DoneListener& listener) noexcept {
  const bool claimed = state.claim_listeners();
  if (claimed) {
    listener.next_listener = std::exchange(listeners_, &listener);
    if (state.publish_listeners()) return;
  }
  retain();  // a listener may drop the handle
  claimed ? call_listeners() : listener.task_done();
  release();
}

void TaskHeader::drop_handle() noexcept {
  if (!state.is_complete()) {
    if (joiner_) replace_joiner({});
    if (state.drop_handle()) return;
  }
  if (!outcome_taken) dispose_of_outcome();
  if (state.is_last_reference() || state.release()) delete this;
}

void TaskHeader::remember_handler(const std::exception_ptr& exception) noexcept {
  extras_.try_make();
  if (extras_ && !scheduler->comes_from_shutdown(exception)) extras_->handler = scheduler->handler();
}

void TaskHeader::dispose_of_outcome() noexcept {
  const std::exception_ptr exception = discard_outcome();
  if (!exception) [[likely]]
    return;
  if (!extras_) return report_for(this, exception);  // there was no memory to remember the handler in
  if (extras_->handler)
    report(*extras_->handler, {.exception = exception, .task_name = name(), .spawned_at = spawned_at});
}

}  // namespace rouse::detail
