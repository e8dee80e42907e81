#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rouse/detail/asio/operation.hpp>

namespace rouse {

/// The type of `asio_token`.
template <class Executor = detail::NoExecutor>
struct AsioToken {
  /// Names the executor of the operation's object, for an operation that does not reveal it. Without an executor, the
  /// awaiting task itself starts, continues and cancels such an operation.
  template <std::convertible_to<boost::asio::any_io_executor> Other>
  AsioToken<Other> on(Other other) const noexcept {
    return {std::move(other)};
  }

  [[no_unique_address]] Executor executor = {};
};

/// A completion token that makes an Asio operation return a future. The first poll starts the operation, on the
/// executor of its object. The future gives a `Result` of the handler's values: `void` for none, and a `std::tuple` for
/// several.
///
/// Errors: a first argument of the handler that is an error code becomes the result's error, and a `std::exception_ptr`
/// is thrown. The error is `Errc::closed` if the operation's context has stopped before the first poll, or if the
/// handler is destroyed without a call, as it is along with its context.
///
/// Cancel safety: a drain cancels the operation as `cancellation_type::terminal`, and waits for the handler, so buffers
/// may be borrowed. Any outcome but `operation_aborted` is handed on. What a cancelled operation leaves behind is up to
/// that operation: `async_read_some` has read nothing, whereas an HTTP stream or a WebSocket can only be closed.
///
/// Needs draining: yes, from the start of the operation until its handler is called.
inline constexpr AsioToken<> asio_token;

}  // namespace rouse

template <class Executor, class Return, class... Values>
class boost::asio::async_result<rouse::AsioToken<Executor>, Return(Values...)> {
 public:
  template <class Initiation, class... Args>
  static auto initiate(Initiation initiation, const rouse::AsioToken<Executor>& token, Args... args) {
    auto home = [&] {
      if constexpr (std::same_as<Executor, rouse::detail::NoExecutor>) {
        return rouse::detail::find_executor(initiation, args...);
      } else {
        return token.executor;
      }
    }();
    static_assert(
        std::same_as<decltype(home), rouse::detail::NoExecutor> || std::convertible_to<decltype(home), any_io_executor>,
        "this operation's executor is no any_io_executor: name one with rouse::asio_token.on(executor)");
    using Completion = rouse::detail::AsioCompletion<std::decay_t<Values>...>;
    return rouse::detail::AsioOperation<Completion, decltype(home), Initiation, Args...>(
        std::move(home), std::move(initiation), std::move(args)...);
  }
};
