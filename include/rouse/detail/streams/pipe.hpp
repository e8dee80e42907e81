#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/streams/adapter.hpp>

namespace rouse::detail {

/// True if a stream that is passed as `S&&` may have been built from a temporary closure in the same expression.
template <class S>
inline constexpr bool is_miscompiled_stream = !std::is_reference_v<S> && FromMiscompiledClosure<S>;

/// An adapter that has no source yet, such as `streams::take(3)`. `Apply` makes the stream from a source.
template <class Apply, bool miscompiled>
class [[nodiscard("an adapter does nothing until a stream is piped into it")]] StreamPipe {
 public:
  explicit StreamPipe(Apply apply) : apply_(std::move(apply)) {}

  template <Stream S>
  auto operator()(S&& source) && {
    using Made = decltype(apply_(std::forward<S>(source)));
    return MiscompiledIf < Made, miscompiled || is_miscompiled_stream < S >> (apply_(std::forward<S>(source)));
  }

 private:
  Apply apply_;
};

template <bool miscompiled = false, class Apply>
StreamPipe<Apply, miscompiled> make_stream_pipe(Apply apply) {
  return StreamPipe<Apply, miscompiled>(std::move(apply));
}

template <Stream S, class Apply, bool miscompiled>
auto operator|(S&& source, StreamPipe<Apply, miscompiled> pipe) {
  return std::move(pipe)(std::forward<S>(source));
}

template <class First, bool first_miscompiled, class Second, bool second_miscompiled>
auto operator|(StreamPipe<First, first_miscompiled> first, StreamPipe<Second, second_miscompiled> second) {
  return detail::make_stream_pipe < first_miscompiled ||
         second_miscompiled > ([first = std::move(first), second = std::move(second)]<class S>(S&& source) mutable {
           return std::move(second)(std::move(first)(std::forward<S>(source)));
         });
}

/// Throws `UsageError` if `limit` is 0.
void check_stream_limit(const char* adapter, std::size_t limit);

}  // namespace rouse::detail
