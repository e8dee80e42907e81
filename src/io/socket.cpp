#include "io/socket.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <limits>

#include <rouse/time/sleep.hpp>

namespace rouse {
namespace detail {

Result<void> set_option(Descriptor& socket, int level, int name, std::int64_t value) {
  const auto clamped = static_cast<int>(
      std::clamp<std::int64_t>(value, std::numeric_limits<int>::min(), std::numeric_limits<int>::max()));
  return socket.use([&] { return socket.set_option(level, name, clamped); });
}

Result<void> set_buffer_sizes(Descriptor& socket, int send_size, int recv_size) {
  // The kernel would take a negative size for the largest one.
  if (send_size < 0 || recv_size < 0) return std::errc::invalid_argument;
  const auto set = [&](int name, int size) {
    return size == 0 ? Result<void>() : set_option(socket, SOL_SOCKET, name, size);
  };
  return set(SO_SNDBUF, send_size).and_then([&] { return set(SO_RCVBUF, recv_size); });
}

Task<Result<void>> until_ready(std::shared_ptr<Descriptor> descriptor, Direction direction) {
  const Clock::time_point again_at = descriptor->try_again_at;
  if (direction == Direction::out && again_at != Clock::time_point()) co_await sleep_until(again_at);
  Attempt checking(descriptor, direction, [&] { return CheckResult(descriptor->check_ready(direction)); });
  const Result<std::size_t> answer = co_await checking;
  co_return answer.transform([](std::size_t) {});
}

}  // namespace detail

Result<void> NewSocket::set_option(int level, int name, int value) const {
  return detail::set_option(socket_, level, name, value);
}

int NewSocket::native_handle() const noexcept { return socket_.native_handle(); }

}  // namespace rouse
