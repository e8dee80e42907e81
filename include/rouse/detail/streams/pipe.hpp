#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/streams/adapter.hpp>

namespace rouse::detail {

/// True if any of the streams or adapters that are passed as `Ts&&` may have been built from a temporary closure in the
/// same expression.
template <class... Ts>
inline constexpr bool holds_miscompiled_closure = ((!std::is_reference_v<Ts> && FromMiscompiledClosure<Ts>) || ...);

/// An adapter that has no source yet, such as `streams::take(3)`. `Apply` makes the stream from a source, once.
template <class Apply, bool miscompiled>
class [[nodiscard("an adapter does nothing until a stream is piped into it")]] StreamPipe {
 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  explicit StreamPipe(Apply apply) : apply_(std::move(apply)) {}

  Apply unwrap() const& { return apply_; }
  Apply unwrap() && { return std::move(apply_); }

 private:
  Apply apply_;
};

template <class T>
inline constexpr bool is_stream_pipe = false;
template <class Apply, bool miscompiled>
inline constexpr bool is_stream_pipe<StreamPipe<Apply, miscompiled>> = true;

template <class T>
concept AnyStreamPipe = is_stream_pipe<std::remove_cvref_t<T>>;

template <bool miscompiled = false, class Apply>
StreamPipe<Apply, miscompiled> make_stream_pipe(Apply apply) {
  return StreamPipe<Apply, miscompiled>(std::move(apply));
}

/// Applies an adapter to a source, and returns the stream that the adapter makes.
template <Stream S, AnyStreamPipe Pipe>
auto operator|(S&& source, Pipe&& pipe) {
  auto apply = std::forward<Pipe>(pipe).unwrap();
  using Made = MiscompiledIf<decltype(apply(std::forward<S>(source))), holds_miscompiled_closure<S, Pipe>>;
  return Made(apply(std::forward<S>(source)));
}

/// Joins two adapters into one, which applies `first` and then `second`.
template <AnyStreamPipe First, AnyStreamPipe Second>
auto operator|(First&& first, Second&& second) {
  return detail::make_stream_pipe<holds_miscompiled_closure<First, Second>>(
      [inner = std::forward<First>(first).unwrap(), outer = std::forward<Second>(second).unwrap()]<class S>(
          S&& source) mutable { return outer(inner(std::forward<S>(source))); });
}

/// Throws `UsageError` if `limit` is 0.
void check_stream_limit(const char* adapter, std::size_t limit);

}  // namespace rouse::detail
