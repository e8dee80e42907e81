#include "io/reactor.hpp"

#include <sys/eventfd.h>

#include <span>
#include <utility>

#include <rouse/detail/thread/thread_context.hpp>

#include "runtime/worker_pool.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {
namespace {

/// A worker that sleeps in the reactor is disturbed to free this many entries.
constexpr std::size_t most_retired = 256;

Readiness::Event event_of(std::uint32_t bits) noexcept {
  constexpr std::uint32_t broken = EPOLLHUP | EPOLLERR;
  constexpr std::uint32_t unusual = broken | EPOLLRDHUP | EPOLLPRI;
  return {.readable = (bits & (EPOLLIN | unusual)) != 0,
          .writable = (bits & (EPOLLOUT | broken)) != 0,
          .unusual = (bits & unusual) != 0};
}

/// The usual texts of these errors from epoll_ctl(2) are about files and disks.
std::error_code explain_refusal(std::error_code error) noexcept {
  if (error == std::errc::operation_not_permitted) return Errc::not_pollable;
  if (error == std::errc::file_exists) return Errc::already_watched;
  if (error == std::errc::no_space_on_device) return Errc::too_many_watches;
  return error;
}

}  // namespace

Result<std::shared_ptr<Reactor>> Reactor::current() {
  const ThreadContext& here = thread_context();
  if (here.services.scheduler == nullptr) {
    throw_usage_error(
        "a socket was first polled with no runtime, so no reactor can watch it: use it inside a task, or with "
        "Runtime::block_on()");
  }
  if (here.services.core == nullptr) return Errc::runtime_gone;
  return here.services.core->pool().driver(make).transform(
      [](const std::shared_ptr<Driver>& driver) { return std::static_pointer_cast<Reactor>(driver); });
}

Result<std::shared_ptr<Driver>> Reactor::make() {
  OwnedFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.is_open()) return last_error();
  OwnedFd bell(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
  if (!bell.is_open() || epoll_ctl(epoll.get(), EPOLL_CTL_ADD, bell.get(), &interest) < 0) return last_error();
  return std::make_shared<Reactor>(std::move(epoll), std::move(bell));
}

Reactor::Reactor(OwnedFd epoll, OwnedFd bell) noexcept
    : epoll_(std::move(epoll)), bell_(std::move(bell)), fork_generation_(fork_generation()) {}

bool Reactor::belongs_to_this_process() const noexcept { return fork_generation_ == fork_generation(); }

// Only a worker adds, so the reactor has not stopped.
Result<void> Reactor::add(int fd, Registration& entry, std::shared_ptr<Readiness> target) {
  epoll_event interest{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET, .data = {.ptr = target.get()}};
  if (epoll_ctl(epoll_->get(), EPOLL_CTL_ADD, fd, &interest) < 0) return explain_refusal(last_error());
  const std::lock_guard guard(mutex_);
  entry.target = std::move(target);
  active_.push_back(entry);
  ++active_count_;
  return {};
}

void Reactor::remove(int fd, Registration& entry) noexcept {
  if (!belongs_to_this_process()) return;
  const std::lock_guard guard(mutex_);
  if (!epoll_) return;
  // Closing is not enough: the set watches the open file, which a duplicate or a child process may keep open.
  epoll_ctl(epoll_->get(), EPOLL_CTL_DEL, fd, nullptr);
  active_.remove(entry);
  --active_count_;
  retired_.push_back(entry);
  if (++retired_count_ == most_retired) interrupt();
}

void Reactor::free_retired() noexcept {
  std::unique_lock guard(mutex_);
  List<Registration> retired = std::exchange(retired_, {});
  retired_count_ = 0;
  guard.unlock();
  while (Registration* entry = retired.pop_front()) std::exchange(entry->target, nullptr);
}

void Reactor::collect(bool wait) noexcept {
  if (retired_count_ > 0) free_retired();
  const int count = epoll_wait(epoll_->get(), events_.data(), events_per_call, wait ? -1 : 0);
  if (count < 0 && errno != EINTR) fatal("epoll_wait failed: has the program closed a descriptor that was rouse's?");
  collected_ = count < 0 ? 0 : static_cast<std::size_t>(count);
}

void Reactor::deliver() noexcept {
  for (const epoll_event& event : std::span(events_).first(std::exchange(collected_, 0))) {
    if (void* target = event.data.ptr) static_cast<Readiness*>(target)->notify(event_of(event.events));
  }
}

void Reactor::interrupt() noexcept { eventfd_write(bell_->get(), 1); }

std::size_t Reactor::sources() const noexcept {
  const std::lock_guard guard(mutex_);
  return active_count_;
}

void Reactor::stop() noexcept {
  std::unique_lock guard(mutex_);
  epoll_.reset();
  bell_.reset();
  List<Registration> orphans = std::exchange(active_, {});
  active_count_ = 0;
  guard.unlock();
  while (Registration* entry = orphans.pop_front()) std::exchange(entry->target, nullptr)->fail(Errc::runtime_gone);
  free_retired();
}

}  // namespace rouse::detail
