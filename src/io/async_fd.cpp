#include <rouse/io/async_fd.hpp>

#include <poll.h>

#include "io/system_descriptor.hpp"

namespace rouse {
namespace detail {
namespace {

/// An earlier event may be stale, since other code may have used the descriptor. So each attempt asks poll(2).
Task<Result<void>> until_ready(std::shared_ptr<Descriptor> descriptor, Direction direction) {
  Attempt polling(descriptor, direction, [&] {
    pollfd request{descriptor->native_handle(), direction == Direction::in ? short{POLLIN} : short{POLLOUT}, 0};
    const Raw ready_count = or_errno(::poll(&request, 1, 0));
    if ((request.revents & POLLNVAL) != 0) return Raw{-EBADF};
    return ready_count == 0 ? -EAGAIN : ready_count;
  });
  const Result<std::size_t> answer = co_await polling;
  co_return answer.transform([](std::size_t) {});
}

std::shared_ptr<Descriptor> borrow_descriptor(int fd) {
  refuse_in_simulation("AsyncFd");
  return std::make_shared<SystemDescriptor>(fd);
}

}  // namespace
}  // namespace detail

AsyncFd::AsyncFd(int fd) : ByteStream(detail::borrow_descriptor(fd)) {}

Task<Result<void>> AsyncFd::readable() const { return detail::until_ready(descriptor(), detail::Direction::in); }

Task<Result<void>> AsyncFd::writable() const { return detail::until_ready(descriptor(), detail::Direction::out); }

}  // namespace rouse
