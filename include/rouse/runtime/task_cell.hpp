#pragma once

#include <memory>
#include <source_location>
#include <utility>

#include <rouse/core/outcome.hpp>
#include <rouse/runtime/task_header.hpp>

namespace rouse::detail {

/// A task: one allocation, which holds the future and later its outcome.
template <class F>
class TaskCell : public TaskHeader {
  using Result = Outcome<OutputOf<F>>;

 public:
  template <class... Args>
  TaskCell(Scheduler& home, std::source_location place, Args&&... args)
      : TaskHeader(home, place), future(std::forward<Args>(args)...) {}

  bool advance(Context& cx, bool cancelled) noexcept final {
    Result ended;
    if (!(cancelled ? ended.drain(future, cx) : ended.poll(future, cx))) return false;
    std::destroy_at(std::addressof(future));
    try {
      std::construct_at(&result, std::move(ended));
    } catch (...) {
      std::construct_at(&result)->set_exception(std::current_exception());
    }
    if (result.has_exception()) [[unlikely]]
      remember_handler(result.peek_exception());
    return true;
  }

  void* outcome() noexcept final { return &result; }
  bool has_outcome() const noexcept final { return !result.is_empty(); }
  bool has_failed() const noexcept final { return result.has_exception(); }
  std::exception_ptr discard_outcome() noexcept final { return result.take_exception(); }
  void describe(Inspector& inspector) const final { rouse::describe(future, inspector); }

 protected:
  // Only a complete task is destroyed, and by then its outcome has been taken or discarded.
  ~TaskCell() override {}  // NOLINT(modernize-use-equals-default): the union would delete it

 private:
  union {
    F future;
    Result result;
  };
};

}  // namespace rouse::detail
