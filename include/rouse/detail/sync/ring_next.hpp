#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/broadcast_ends.hpp>

namespace rouse::detail {

/// The future of `next` on a broadcast or watch receiver, which turns `Errc::closed` into the end of a stream. `Item`
/// is `Result<T>`, or `T` if there can be no other error.
template <class T, class Item>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] RingNext {
 public:
  explicit RingNext(RingRecv<T> recv) noexcept : recv_(std::move(recv)) {}

  Poll<std::optional<Item>> poll(Context& cx) {
    Poll<Result<T>> answer = recv_.poll(cx);
    if (answer.is_pending()) return pending;
    Result<T>& received = answer.ready_value();
    if (!received && received.error() == Errc::closed) return std::optional<Item>();
    if constexpr (std::same_as<Item, T>) {
      return ready_with_some<Item>(*std::move(received));
    } else {
      return ready_with_some<Item>(std::move(received));
    }
  }

  void describe(Inspector& inspector) const { recv_.describe(inspector); }

 private:
  RingRecv<T> recv_;
};

}  // namespace rouse::detail
