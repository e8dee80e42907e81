#include <rouse/detail/io/handle.hpp>

#include <unistd.h>

#include <rouse/detail/thread/thread_context.hpp>

#include "io/descriptor.hpp"

namespace rouse::detail {

void OwnedFd::close(int fd) noexcept { ::close(fd); }

void Handle::close() const noexcept {
  if (!descriptor_) return;
  descriptor_->find_local_address();  // The user may still ask for it.
  close_descriptor();
}

void Handle::close_descriptor() const noexcept {
  // Closing calls wakers, and a waker may destroy this handle. The copy keeps the descriptor alive.
  const std::shared_ptr<Descriptor> kept = descriptor_;
  kept->close();
}

Result<OwnedFd> Handle::release() const {
  refuse_in_simulation("a socket's file descriptor");
  const std::shared_ptr<Descriptor> kept = descriptor();  // A waker may destroy this handle.
  kept->find_local_address();
  if (!kept->readiness.close()) return Errc::closed;
  return kept->detach();
}

int Handle::native_handle() const noexcept { return descriptor_ ? descriptor_->native_handle() : -1; }

const std::shared_ptr<Descriptor>& Handle::descriptor() const {
  if (!descriptor_) throw_usage_error("this socket is empty: it was moved from, or was never opened");
  return descriptor_;
}

void Access::withdraw() noexcept { descriptor_->readiness.withdraw(direction_, waiter); }

void Access::describe(Inspector& inspector) const {
  if (descriptor_->is_listener) return inspector.waits_for("a socket, to accept");
  const bool reads = direction_ == Direction::in;
  if (descriptor_->kind == Descriptor::Kind::not_a_socket) {
    return inspector.waits_for(reads ? "a descriptor, to read" : "a descriptor, to write");
  }
  inspector.waits_for(reads ? "a socket, to read" : "a socket, to write");
}

void refuse_in_simulation(const char* what) {
  if (thread_context().services.simulation == nullptr) return;
  throw UsageError(std::string(what) + " is real I/O, which a simulation cannot replay");
}

}  // namespace rouse::detail
