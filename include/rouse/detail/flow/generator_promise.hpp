#pragma once

#include <concepts>
#include <coroutine>
#include <exception>
#include <source_location>
#include <utility>

#include <rouse/detail/coro/awaiting.hpp>

namespace rouse {

template <class T>
class Generator;

namespace detail {

template <class T>
class GeneratorPromise final : public AwaitingFrame {
 public:
  // The constructor keeps the promise from being an aggregate, which the coroutine's arguments could initialise.
  GeneratorPromise() noexcept {}  // NOLINT(modernize-use-equals-default)

  Generator<T> get_return_object(std::source_location function = std::source_location::current()) {
    begin(std::coroutine_handle<GeneratorPromise>::from_promise(*this), function);
    reach(function);  // A generator may be described after it has ended without a `co_await` or a `co_yield`.
    return Generator<T>(*this);
  }

  template <std::convertible_to<T> U = T>
  std::suspend_always yield_value(U&& value, std::source_location line = std::source_location::current()) {
    reach(line);
    item.set_value(std::forward<U>(value));
    stop_with_result();
    return {};
  }

  std::suspend_always final_suspend() noexcept {
    stop_with_result();
    return {};
  }

  void return_void() noexcept {}
  void unhandled_exception() noexcept { item.set_exception(std::current_exception()); }

  static std::exception_ptr take_exception(Frame& self) noexcept {
    return static_cast<GeneratorPromise&>(self).item.take_exception();
  }

  /// When the coroutine has stopped with a result, this holds the item that it yielded. At the coroutine's end, this
  /// holds its exception or nothing.
  Outcome<T> item;
};

}  // namespace detail
}  // namespace rouse
