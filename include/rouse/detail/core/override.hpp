#pragma once

#include <type_traits>
#include <utility>

namespace rouse::detail {

/// Gives a variable another value until the end of the enclosing block, and then restores the old value.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value) noexcept
      : variable_(variable), saved_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = saved_; }

 private:
  T& variable_;
  T saved_;
};

}  // namespace rouse::detail
