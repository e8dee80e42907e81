#pragma once

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/detail/streams/input.hpp>
#include <rouse/flow/shield.hpp>

// g++ 12 wrongly warns about the frame of a coroutine in a header, if the frame holds a local lambda.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse::detail {

template <class T>
concept VoidOrFutureOfVoid = std::is_void_v<T> || (Future<T> && std::is_void_v<OutputOf<T>>);

/// Makes a loop yield even if its stream and its body never do.
struct SpendBudget {
  static Poll<void> poll(Context& cx) noexcept {
    if (!cx.spend_budget()) return pending;
    return ready;
  }
};

template <class S, class Fn>
Task<> visit_items(S& stream, Fn& fn) {
  for (;;) {
    co_await SpendBudget();
    std::optional<ItemOf<S>> item;
    if constexpr (std::is_void_v<OutputOf<decltype(stream.next())>>) {
      co_await stream.next();
      item.emplace();
    } else {
      std::optional<ItemOf<S>> answer = co_await stream.next();
      if (!answer) co_return;
      item.emplace(std::move(*answer));
    }
    if constexpr (Future<std::invoke_result_t<Fn&, ItemOf<S>>>) {
      co_await std::invoke(fn, std::move(*item));
    } else {
      std::invoke(fn, std::move(*item));
    }
  }
}

/// `S` is a reference if the stream is borrowed.
template <class S, class Fn>
Task<> visit_items_and_close(S stream, Fn fn) {
  co_await rouse::finally(detail::visit_items(stream, fn), detail::close_if_owned<S>(stream));
}

}  // namespace rouse::detail

#pragma GCC diagnostic pop
