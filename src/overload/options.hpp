// How the overload tools refuse senseless options.
#pragma once

#include <cstddef>
#include <new>
#include <sstream>

#include <rouse/core/errors.hpp>
#include <rouse/runtime/scheduler.hpp>

namespace rouse::detail {

template <class Given>
[[noreturn]] void refuse_option(const char* option, const char* expected, Given given) {
  std::ostringstream message;
  message << option << " must be " << expected << ", not " << given;
  if (message.bad()) throw std::bad_alloc();  // The stream has swallowed it.
  throw UsageError(message.str());
}

/// A negative number that was converted to `std::size_t` is refused too, since it would mean no limit at all.
inline void require_positive_count(const char* option, std::size_t count) {
  if (count == unlimited) refuse_option(option, "a limited number", "-1 or rouse::unlimited");
  const auto given = static_cast<std::ptrdiff_t>(count);
  if (given < 1) refuse_option(option, "at least 1", given);
}

}  // namespace rouse::detail
