// A result passes through each combinator on its way up, and each combinator would hold a copy on the stack. So a large
// result lives on the heap, and the library only ever moves it from one place to the next, with no temporary in
// between.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

namespace rouse::detail {

/// This size is small beside a fiber's stack, and large enough that copying a larger value costs more than allocating
/// it.
inline constexpr std::size_t largest_unboxed = 4096;
/// The strictest alignment that a coroutine's frame is sure to have, with any compiler.
inline constexpr std::size_t frame_alignment = 64;

template <class T>
inline constexpr bool is_boxed = sizeof(T) > largest_unboxed || alignof(T) > frame_alignment;

/// A tag that makes `Boxed` construct its value from what a function returns, without a temporary.
struct FromCall {};

template <class T>
class Boxed {
 public:
  template <class... Args>
    requires std::constructible_from<T, Args...> && (!std::same_as<std::remove_cvref_t<Args>, FromCall> && ...) &&
             (!std::same_as<std::remove_cvref_t<Args>, Boxed> && ...)
  explicit Boxed(Args&&... args) : cell_(std::make_unique<Cell>(std::in_place, std::forward<Args>(args)...)) {}
  template <class Make>
  Boxed(FromCall tag, Make& make) : cell_(std::make_unique<Cell>(tag, make)) {}

  Boxed(Boxed&&) noexcept = default;
  Boxed& operator=(Boxed&&) noexcept = default;
  Boxed(const Boxed& other)
    requires std::copy_constructible<T>
      : Boxed(std::as_const(other.get())) {}
  Boxed& operator=(const Boxed& other)
    requires std::copy_constructible<T>
  {
    if (this != &other) *this = Boxed(other);
    return *this;
  }
  ~Boxed() = default;

  T& get() const noexcept { return cell_->value; }

 private:
  /// The value is wrapped because `T` itself may have an `operator new` that forbids the heap.
  struct Cell {
    template <class... Args>
    explicit Cell(std::in_place_t, Args&&... args) : value(std::forward<Args>(args)...) {}
    template <class Make>
    Cell(FromCall, Make& make) : value(make()) {}
    T value;
  };

  std::unique_ptr<Cell> cell_;
};

/// The type in which the library keeps a `T`. A `Stored<T>` takes the same constructor arguments as a `T`, and `unbox`
/// gives the `T`.
template <class T>
using Stored = std::conditional_t<is_boxed<T>, Boxed<T>, T>;

template <class T>
T& unbox(T& value) noexcept {
  return value;
}
template <class T>
T& unbox(Boxed<T>& boxed) noexcept {
  return boxed.get();
}

}  // namespace rouse::detail
