// The last, defaulted parameter of each `spawn`. It knows the caller's place, and warns of work that refers to a
// temporary of the caller's expression, since the task will outlive that temporary.
#pragma once

#include <source_location>
#include <type_traits>

#include <rouse/detail/core/lifetime.hpp>

namespace rouse::detail {

class TaskHeader;

/// A `Task`, which may have come from calling a lambda.
template <class W>
concept MayBeCalledLambda = requires(const std::remove_reference_t<W>& work) { work.lambda_with_captures(); };

/// The site for work that needs no check.
class PlainSite {
 protected:
  struct Default {};

 public:
  PlainSite(Default = {}, std::source_location caller = std::source_location::current()) noexcept
      : place_(caller), is_the_call_(true) {}
  /// For a helper that passes on the place of its own caller.
  PlainSite(std::source_location place) noexcept : place_(place), is_the_call_(false) {}

  std::source_location place() const noexcept { return place_; }

  /// Returns true if `work` came from calling a lambda with captures that is written among the arguments of this call.
  template <class W>
  bool has_temporary_lambda([[maybe_unused]] const W& work) const noexcept {
    if constexpr (MayBeCalledLambda<W>) {
      if (const std::source_location* lambda = work.lambda_with_captures()) [[unlikely]]
        return is_the_call_ && is_among_arguments(*lambda);
    }
    return false;
  }

  /// For a `spawn` that gives no handle, whose task therefore cannot be awaited in the same expression.
  template <class W>
  void warn_of_temporary_lambda(const W& work) const noexcept {
    if (has_temporary_lambda(work)) warn();
  }

 protected:
  void warn() const noexcept;

 private:
  bool is_among_arguments(std::source_location lambda) const noexcept;

  std::source_location place_;
  bool is_the_call_;
};

/// The site for a `Task`. It is destroyed along with the caller's other temporaries.
class TaskSite : public PlainSite {
 public:
  TaskSite(Default tag = {}, std::source_location caller = std::source_location::current()) noexcept
      : PlainSite(tag, caller) {}
  TaskSite(std::source_location place) noexcept : PlainSite(place) {}
  TaskSite(const TaskSite&) = delete;
  ~TaskSite() {
    if (watched_) [[unlikely]]
      warn_unless_awaited();
  }

  /// Warns at the end of the caller's expression, unless the task's result has been taken by then.
  void watch(TaskHeader& task) const noexcept;

 private:
  void warn_unless_awaited() noexcept;

  mutable TaskHeader* watched_ = nullptr;
};

#define ROUSE_WARN_OF_TEMPORARY \
  [[deprecated("the task would outlive the temporary that it writes: spawn a coroutine that owns the bytes")]]

/// The site for a future that writes a temporary. The warning must name the user's line, and must be shown even if this
/// header is a system header. g++ does both for a default argument, and clang for a template that a template calls.
class TemporarySite : public PlainSite {
 public:
#ifdef __clang__
  template <int = 0>
  ROUSE_WARN_OF_TEMPORARY std::source_location place() const noexcept {
    return PlainSite::place();
  }
#else
  ROUSE_WARN_OF_TEMPORARY
#endif
  TemporarySite(Default tag = {}, std::source_location caller = std::source_location::current()) noexcept
      : PlainSite(tag, caller) {}
  TemporarySite(std::source_location place) noexcept : PlainSite(place) {}
};

#undef ROUSE_WARN_OF_TEMPORARY

template <class W>
using SpawnSite = std::conditional_t<views_temporary<std::remove_cvref_t<W>>, TemporarySite,
                                     std::conditional_t<MayBeCalledLambda<W>, TaskSite, PlainSite>>;

}  // namespace rouse::detail
