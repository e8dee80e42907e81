// How a task of a simulation waits in place, although there is no second thread to run the other tasks.
// `fiber/spare_stacks.hpp` says how stacks take the place of threads.
#include <array>
#include <cinttypes>
#include <cstdio>
#include <exception>
#include <string>
#include <utility>

#include <rouse/detail/thread/block_until.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

/// The seed's choices come from one generator, whichever context the thread has.
void change_context(const ThreadContext& next) noexcept {
  ThreadContext& here = thread_context();
  const std::uint64_t random_state = here.services.random_state;
  here = next;
  here.services.random_state = random_state;
}

}  // namespace

struct Simulation::Wait {
  bool is_woken = false;
  bool is_parked = false;
  Stack* stack = nullptr;  ///< The spare stack that is suspended in this wait. Null stands for the thread's own.
};

/// The future of a task that stands for a wait. The steps of the wait get the waker of that task, so the seed decides
/// when they run, and a dump shows what they wait for. The task is cancelled when the wait ends.
class Simulation::WaitProxy {
 public:
  WaitProxy(Simulation& simulation, Wait& wait, const char* undrained) noexcept
      : simulation_(simulation), wait_(wait), undrained_(undrained) {}

  Poll<void> poll(Context&) noexcept {
    wait_.is_woken = true;
    if (wait_.is_parked) simulation_.due_ = &wait_;
    return pending;
  }

  void describe(Inspector& inspector) const {
    inspector.waits_for(undrained_ ? std::string("the drain of a ") + undrained_ + " that is being destroyed"
                                   : "a block_on inside block_in_place");
  }

 private:
  Simulation& simulation_;
  Wait& wait_;
  const char* undrained_;
};

void Simulation::wait_in_place(bool (*step)(void*, Context&), void* state, const char* undrained) noexcept {
  ThreadContext& here = thread_context();
  const auto* caller = static_cast<const TaskHeader*>(here.poll.task);
  Wait wait;
  TaskHeader* proxy = nullptr;
  SimProcess& process = SimProcess::current();
  try {
    proxy = new TaskCell<WaitProxy>(process, caller ? caller->spawned_at : std::source_location::current(), *this, wait,
                                    undrained);
  } catch (const std::bad_alloc&) {
    fatal("a simulation has no memory for a task to wait in place");
  }
  proxy->exempt_from_shutdown = true;
  process.start(*proxy);
  for (const LentWaker waker(*proxy);; wait.is_woken = false) {
    const Override budget(here.poll.budget, poll_budget);
    const Override branch_budget(here.poll.branch_budget, poll_budget);
    Context cx(waker.get(), &here.poll, here.poll.is_unwinding);
    if (step(state, cx)) break;
    if (!wait.is_woken) park(wait);
  }
  proxy->cancel();
  proxy->drop_handle();
}

// The task is in the middle of a poll, so it can let others run only by waiting in place, for one turn of its proxy.
void Simulation::offer_preemption() noexcept {
  if (!preempt_at_notify_wait_ || thread_context().poll.task == nullptr || random.one_in(2)) return;
  bool has_waited = false;
  detail::wait_in_place([](void* state, Context&) { return std::exchange(*static_cast<bool*>(state), true); },
                        &has_waited, nullptr);
}

void Simulation::park(Wait& wait) noexcept {
  const ThreadContext own = thread_context();
  change_context(context_between_polls());
  wait.is_parked = true;
  wait.stack = stacks_.current();
  if (wait.stack) {
    stacks_.suspend_current();
  } else {
    const Override parked(is_own_stack_parked_, true);
    while (due_ != &wait) due_ ? resume_due_wait() : start_spare_stack();
    due_ = nullptr;
  }
  wait.is_parked = false;
  change_context(own);
}

void Simulation::start_spare_stack() noexcept {
  stacks_.run([this] {
    while (is_own_stack_parked_ && due_ == nullptr) {
      if (!take_turn()) abort_stuck_wait();
    }
  });
}

void Simulation::resume_due_wait() noexcept { stacks_.resume(*std::exchange(due_, nullptr)->stack); }

// The wait is between `simulate` and the top of the thread's own stack, and can neither return nor throw.
void Simulation::abort_stuck_wait() noexcept {
  std::array<char, 200> start{};
  std::snprintf(start.data(), start.size(),
                "the simulation with seed %" PRIu64
                " is stuck while a task waits in place, in a destructor or in block_on, so it cannot throw",
                seed);
  try {
    fatal((start.data() + (": " + text_of_stuck_wait())).c_str());
  } catch (...) {  // There is no memory for the rest.
    fatal(start.data());
  }
}

std::string Simulation::text_of_stuck_wait() {
  try {
    std::rethrow_exception(*failure_);
  } catch (const Stuck& stuck) {
    return stuck.what();
  } catch (const std::exception& failure) {
    return Stuck(std::string("no end of the drain after the failure \"") + failure.what() + '"', dump()).what();
  } catch (...) {
    return Stuck("no end of the drain after a failure", dump()).what();
  }
}

}  // namespace rouse::detail
