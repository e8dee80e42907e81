#include <rouse/io/async_fd.hpp>

#include <poll.h>

#include "io/system_descriptor.hpp"

namespace rouse {
namespace detail {
namespace {

Task<Result<void>> until_ready(std::shared_ptr<Descriptor> descriptor, Direction direction) {
  Attempt asking(descriptor, direction, [&] {
    pollfd question{descriptor->native_handle(), direction == Direction::in ? short{POLLIN} : short{POLLOUT}, 0};
    const Raw ready_count = or_errno(::poll(&question, 1, 0));
    if ((question.revents & POLLNVAL) != 0) return Raw{-EBADF};
    return ready_count == 0 ? -EAGAIN : ready_count;
  });
  const Result<std::size_t> answer = co_await asking;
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
