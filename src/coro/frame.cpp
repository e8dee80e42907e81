#include <rouse/detail/coro/frame.hpp>

#include <ranges>
#include <string>
#include <vector>

#include <rouse/detail/coro/guard_recipient.hpp>
#include <rouse/detail/thread/drain_guard.hpp>

#include "coro/unwinding.hpp"

namespace rouse::detail {

// The function is not inlined, because a fiber may change threads between two calls.
[[gnu::noinline]] bool is_unwinding(const Context& cx) noexcept {
  return cx.poll_state() != nullptr ? cx.is_unwinding() : tls_context.poll.is_unwinding;
}

// The function is not inlined, for the same reason.
[[gnu::noinline]] LockHolder fiber_as_holder() noexcept {
  return {.frame = tls_context.services.fiber, .task = tls_context.poll.task};
}

bool Frame::run_after_call(Context& context) noexcept {
  outer = this;
  return follow(this, context);
}

bool Frame::drain(Context& context, std::exception_ptr& undelivered) noexcept {
  UnwindingScope unwinding(context, true);
  for (Frame* frame = outer; frame->stop_ == Stop::at_leaf;) {
    if (!frame->leaf->drain(unwinding.context)) return false;
    if (mark_ == Mark::abandoned || !frame->leaf->has_outcome()) {
      undelivered = frame->leaf->discard_outcome();
      break;
    }
    frame->stop_ = Stop::past_leaf;
    for (frame->resume(nullptr); frame->has_result(); frame->resume(nullptr)) {
      if (frame == this) {
        outer = this;
        return true;
      }
      frame = frame->outer;
    }
    // The future that the chain awaits next is drained too, although it was never polled, because it may own clean-up
    // that has to run.
    if (frame->stop_ == Stop::at_child) frame = frame->child;
    outer = frame;
    mark_ = Mark::abandoned;
  }
  return true;
}

void Frame::drop(std::exception_ptr (*take_exception)(Frame& root) noexcept) noexcept {
  if (const Undrained part = undrained_part()) [[unlikely]] {
    if (part.is_abandoned) return;
    auto step = [this, take_exception](Context& context) {
      std::exception_ptr thrown;
      if (!drain(context, thrown)) return false;
      if (has_result()) thrown = take_exception(*this);
      if (thrown) std::rethrow_exception(thrown);
      return true;
    };
    drain_in_place([](void* state, Context& context) { return (*static_cast<decltype(step)*>(state))(context); }, &step,
                   part.what);
  }
  destroy_chain();
}

void Frame::destroy_chain() noexcept {
  for (Frame* frame = outer; frame != this;) std::exchange(frame, frame->outer)->destroy();
  destroy();
}

void Frame::describe(Inspector& inspector) const {
  if (!inspector.is_brief()) {
    std::vector<const Frame*> chain{outer};
    while (chain.back() != this) chain.push_back(chain.back()->outer);
    for (const Frame* frame : chain | std::views::reverse) {
      inspector.frame(frame->function_.function_name(), frame->is_unstarted() ? frame->function_ : frame->line);
      inspector.owns_frame(frame);
    }
  } else if (!outer->is_unstarted()) {
    inspector.frame({}, outer->line);
  }
  if (outer->stop_ == Stop::at_leaf) outer->leaf->describe(inspector);
}

void Frame::throw_wrong_layout(std::source_location function) {
  throw UsageError(std::string("the compiler has laid out the frame of ") + function.function_name() + " (" +
                   function.file_name() +
                   ") wrongly. g++ 12 does that for a co_await in the condition of an if or while, in a coroutine "
                   "without local variables: await into a variable first");
}

}  // namespace rouse::detail
