#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include <rouse/time/sleep.hpp>

#include "io/descriptor.hpp"

namespace rouse::detail {

/// No event says that descriptors or memory are free again, so a listener that lacks them tries again after this time.
inline constexpr std::chrono::milliseconds accept_backoff{20};

template <class Stream>
Task<Result<Stream>> accept_from(std::shared_ptr<Descriptor> listener) {
  // The listener keeps the end of the back-off. If each call began its own, calls that are cancelled sooner would never
  // get to accept.
  const Clock::time_point again_at = listener->try_again_at;
  if (again_at != Clock::time_point()) co_await sleep_until(again_at);
  std::shared_ptr<Descriptor> connection;
  Attempt accepting(listener, Direction::in, [&] { return listener->accept(connection); });
  const Result<std::size_t> accepted = co_await accepting;
  if (accepted) co_return Stream(std::move(connection));
  if (accepted.error().category() == std::system_category()) listener->try_again_at = Clock::now() + accept_backoff;
  co_return accepted.error();
}

template <class Stream>
Task<std::optional<Result<Stream>>> accept_unless_closed(Task<Result<Stream>> accepting) {
  Result<Stream> accepted = co_await accepting;
  if (!accepted && accepted.error() == Errc::closed) co_return std::nullopt;
  co_return std::move(accepted);
}

}  // namespace rouse::detail
