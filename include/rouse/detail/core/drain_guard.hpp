#pragma once

#include <rouse/core/errors.hpp>

namespace rouse::detail {

[[noreturn]] void fatal_undrained(const char* what) noexcept;

/// Ends the program if its future is destroyed or moved while under way, which is between `open` and `close`. Every
/// future that must be drained has a guard as a member. Declare the guard last, so that it reports the mistake before
/// any other member is destroyed.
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

  /// `what` names the future in the message.
  void open(const char* what) noexcept { what_ = what; }
  void close() noexcept { what_ = nullptr; }

 private:
  const char* what_ = nullptr;
};

}  // namespace rouse::detail
