#include <rouse/io/async_fd.hpp>

#include "io/system_descriptor.hpp"

namespace rouse {
namespace detail {
namespace {

std::shared_ptr<Descriptor> borrow_descriptor(int fd) {
  refuse_in_simulation("AsyncFd");
  return std::make_shared<SystemDescriptor>(fd);
}

}  // namespace
}  // namespace detail

AsyncFd::AsyncFd(int fd) : ByteStream(detail::borrow_descriptor(fd)) {}

}  // namespace rouse
