#include <rouse/flow/drain.hpp>

#include <rouse/detail/thread/thread_context.hpp>

namespace rouse {

void DestructorDrain::run_steps(bool (*step)(void*, Context&), void* future, const char* what) noexcept {
  if (guard_.undrained_part(what).is_abandoned) return;
  // Most drains end at their first step, which then needs no other thread and is not counted in the metrics. The step
  // has the same surroundings as those of `drain_in_place`.
  try {
    detail::ThreadContext& here = detail::thread_context();
    const detail::Override not_unwinding(here.poll.is_unwinding, false);
    const detail::Override unlimited(here.poll.deadline, detail::no_deadline);
    const detail::Override<detail::FiberState*> outside_fiber(here.services.fiber, nullptr);
    const Waker nobody;
    Context cx(nobody);
    if (step(future, cx)) return;
  } catch (...) {
    report_unhandled(std::current_exception());
    return;
  }
  detail::drain_in_place(step, future, what);
}

}  // namespace rouse
