#include <rouse/core/errors.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>

#include <rouse/core/obligation.hpp>

namespace rouse {
namespace {

class Category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "rouse"; }

  std::string message(int code) const override {
    switch (static_cast<Errc>(code)) {
      case Errc::elapsed:
        return "the deadline has elapsed";
      case Errc::closed:
        return "closed";
      case Errc::full:
        return "full";
      case Errc::empty:
        return "empty";
      case Errc::end_of_stream:
        return "unexpected end of stream";
      case Errc::too_many_tasks:
        return "too many tasks queued";
      case Errc::lagged:
        return "the receiver has missed messages";
    }
    return "unknown rouse error " + std::to_string(code);
  }

  std::error_condition default_error_condition(int code) const noexcept override {
    if (static_cast<Errc>(code) == Errc::elapsed) return std::errc::timed_out;
    return {code, *this};
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  // Never destroyed: tasks may still fail while the process exits.
  static const auto* const category = new Category;  // NOLINT(bugprone-unhandled-exception-at-new)
  return *category;
}

const char* Cancelled::what() const noexcept { return "the task was cancelled"; }

namespace detail {

void throw_usage_error(const char* message) { throw UsageError(message); }

void throw_system_error(std::error_code code) { throw std::system_error(code); }

void fatal_undrained(const char* what) noexcept {
  std::fprintf(stderr,
               "rouse: a %s was destroyed while it was under way. Await it to its end, or drain it with "
               "rouse::poll_cancel(); if it is inside a Generator, await close()\n",
               what);
  std::abort();
}

void fatal(const char* message) noexcept {
  std::fprintf(stderr, "rouse: %s\n", message);
  std::abort();
}

}  // namespace detail
}  // namespace rouse
