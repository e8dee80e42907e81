#pragma once

#include <chrono>
#include <memory>

#include <rouse/time/sleep.hpp>

#include "io/descriptor.hpp"

namespace rouse::detail {

/// No event says that descriptors are free again, so a listener that lacks them tries again this often.
inline constexpr std::chrono::milliseconds pause_when_starved{20};

template <class Stream>
Task<Result<Stream>> accept_from(std::shared_ptr<Descriptor> listener) {
  // The pause is the listener's, so that calls which are cancelled sooner than that still get their turn.
  const Clock::time_point again_at = listener->accept_again_at;
  if (again_at != Clock::time_point()) co_await sleep_until(again_at);
  std::shared_ptr<Descriptor> connection;
  Attempt accepting(listener, Direction::in, [&] { return listener->accept(connection); });
  const Result<std::size_t> accepted = co_await accepting;
  if (accepted) co_return Stream(std::move(connection));
  if (accepted.error().category() == std::system_category())
    listener->accept_again_at = Clock::now() + pause_when_starved;
  co_return accepted.error();
}

}  // namespace rouse::detail
