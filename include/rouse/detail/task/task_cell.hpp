#pragma once

#include <memory>
#include <source_location>
#include <utility>

#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/task/task_header.hpp>

namespace rouse::detail {

/// A whole task. One allocation holds the header and the future, and later the outcome in the future's place.
template <class F>
class TaskCell : public TaskHeader {
  using Result = Outcome<OutputOf<F>>;

 public:
  template <class... Args>
  TaskCell(Scheduler& home, std::source_location place, Args&&... args)
      : TaskHeader(home, place), future(std::forward<Args>(args)...) {}

  bool poll(Context& cx) noexcept final {
    Result ended;
    return ended.poll(future, cx) && end_with(ended);
  }
  bool drain(Context& cx) noexcept final {
    Result ended;
    return ended.drain(future, cx) && end_with(ended);
  }

  void* outcome() noexcept final { return &result; }
  OutcomeKind outcome_kind() const noexcept final { return result.kind(); }
  std::exception_ptr discard_outcome() noexcept final { return result.take_exception(); }
  void describe(Inspector& inspector) const final { rouse::describe(future, inspector); }

 protected:
  // Only a complete task is destroyed, and by then its outcome has been taken or discarded.
  ~TaskCell() override {}  // NOLINT(modernize-use-equals-default): the union would delete it

 private:
  /// Destroys the future, and stores the outcome in its place.
  bool end_with(Result& ended) noexcept {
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

  union {
    F future;
    Result result;
  };
};

}  // namespace rouse::detail
