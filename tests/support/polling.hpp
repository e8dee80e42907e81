// Polling by hand.
#pragma once

#include <atomic>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include <rouse/core/future.hpp>

namespace rouse::test {

/// Stands in for one task. It has no budget, and counts the calls of its waker.
class Poller {
 public:
  template <Future F>
  Poll<OutputOf<F>> poll(F& future) {
    Context cx(waker_);
    return future.poll(cx);
  }

  /// Makes one step of the drain of `future`.
  template <Future F>
  Drain<OutputOf<F>> drain(F& future) {
    Context cx(waker_);
    return rouse::poll_cancel(future, cx);
  }

  /// Makes one step of the drain, and returns true if that ends `future` without a result.
  template <Future F>
  bool cancel(F& future) {
    auto drained = drain(future);
    return drained.is_ready() && !drained.take();
  }

  int wakes() const noexcept { return counter_->wakes; }
  /// The number of clones of the waker that others hold now.
  int clones() const noexcept { return counter_->references - 1; }
  const Waker& waker() const noexcept { return waker_; }

 private:
  struct Counter final : detail::Wakeable {
    void retain() noexcept override { ++references; }
    void release() noexcept override {
      if (--references == 0) delete this;
    }
    void wake_by_ref() noexcept override { ++wakes; }

    std::atomic<int> references = 1;
    std::atomic<int> wakes = 0;
  };

  Counter* counter_ = new Counter;
  Waker waker_{counter_};
};

/// What a future says about itself, outermost first. A branch is enclosed in the entries "(" and ")".
class Description final : public Inspector {
 public:
  template <class F>
  explicit Description(const F& future) {
    rouse::describe(future, *this);
  }

  void frame(std::string_view function, std::source_location line) override {
    entries.emplace_back(function);
    lines.push_back(line.line());
  }
  void waits_for(std::string_view what) override { entries.emplace_back(what); }
  void enter_branch() override { entries.emplace_back("("); }
  void leave_branch() override { entries.emplace_back(")"); }

  std::vector<std::string> entries;
  std::vector<unsigned> lines;  ///< The line number of each frame.
};

}  // namespace rouse::test
