#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <utility>

#include <rouse/detail/task/task_header.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse::detail {

/// The listener behind `JoinHandle::on_done`. It deletes itself once it has called the user's function.
template <class Fn>
class DoneCallback final : public DoneListener {
 public:
  DoneCallback(const TaskHeader& task, Fn fn) : task_(task), fn_(std::move(fn)) {}

  void task_done() noexcept override {
    const std::unique_ptr<DoneCallback> self(this);
    try {
      std::invoke(fn_);
    } catch (...) {
      report_for(&task_, std::current_exception());
    }
  }

 private:
  const TaskHeader& task_;
  Fn fn_;
};

}  // namespace rouse::detail
