#pragma once

#include <rouse/core/errors.hpp>

namespace rouse::detail {

[[noreturn]] void fatal_undrained(const char* what) noexcept;

/// A member of each future that must not vanish while it is under way. Declare it last, so that it complains before
/// anything else is destroyed.
class DrainGuard {
 public:
  DrainGuard() noexcept = default;
  DrainGuard(DrainGuard&& other) noexcept {
    if (other.what_) fatal("a future was moved after its first poll");
  }
  ~DrainGuard() {
    if (what_) [[unlikely]]
      fatal_undrained(what_);
  }

  bool is_open() const noexcept { return what_ != nullptr; }

  void open(const char* what) noexcept { what_ = what; }
  void close() noexcept { what_ = nullptr; }

 private:
  const char* what_ = nullptr;
};

}  // namespace rouse::detail
