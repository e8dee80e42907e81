#pragma once

namespace rouse::detail {

/// Holds a `constinit` object that must still work while the process exits. Unlike a function's static variable, the
/// object needs no allocation that could fail, and no guard that a `fork()` could leave locked.
template <class T>
union NeverDestroyed {
  constexpr NeverDestroyed() noexcept : value() {}
  ~NeverDestroyed() {}  // NOLINT(modernize-use-equals-default): the member would delete it
  T value;
};

}  // namespace rouse::detail
