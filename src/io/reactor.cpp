#include "io/reactor.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <mutex>
#include <span>
#include <utility>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "io/file/ring.hpp"
#include "scheduler/core.hpp"
#include "scheduler/shared.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {
namespace {

/// Once this many entries are retired, a core that is parked in the reactor is unparked to free them.
constexpr std::size_t most_retired = 256;

// The data of an event is null for the eventfd, and points to a `Readiness` for a descriptor. For a ring it is an odd
// number, which no such pointer is.
constexpr std::uint64_t data_of_ring(std::size_t index) noexcept { return 2 * index + 1; }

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
        "a socket was first polled with no runtime, so it has no reactor to register with: use it inside a task, or "
        "with Runtime::block_on()");
  }
  if (!here.services.is_worker) return Errc::runtime_gone;
  return static_cast<Shared*>(here.services.scheduler)
      ->driver(make)
      .transform([](const std::shared_ptr<Driver>& driver) { return std::static_pointer_cast<Reactor>(driver); });
}

Result<std::shared_ptr<Driver>> Reactor::make(std::size_t rings) {
  OwnedFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.is_open()) return last_error();
  OwnedFd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
  if (!event.is_open() || epoll_ctl(epoll.get(), EPOLL_CTL_ADD, event.get(), &interest) < 0) return last_error();
  return std::make_shared<Reactor>(std::move(epoll), std::move(event), rings);
}

std::shared_ptr<Ring> Reactor::ring_of_this_core() {
  const Services& here = thread_context().services;
  if (here.core == nullptr || !here.is_worker) return nullptr;
  const Shared& shared = *static_cast<Shared*>(here.scheduler);
  if (!shared.use_io_uring || !shared.belongs_to_this_process()) return nullptr;
  if (shared.driver_lock.driver() == nullptr && !current()) return nullptr;
  const auto& reactor = static_cast<Reactor&>(*shared.driver_lock.driver());
  const std::size_t index = here.core->remote().index;
  const auto watch = [&reactor, index](int ring) {
    epoll_event request{.events = EPOLLIN | EPOLLET, .data = {.u64 = data_of_ring(index)}};
    return epoll_ctl(reactor.epoll_->get(), EPOLL_CTL_ADD, ring, &request) == 0;
  };
  return reactor.rings_[index]->ensure_open(watch) ? reactor.rings_[index] : nullptr;
}

Reactor::Reactor(OwnedFd epoll, OwnedFd eventfd, std::size_t rings)
    : epoll_(std::make_shared<const OwnedFd>(std::move(epoll))),
      eventfd_(std::move(eventfd)),
      fork_generation_(fork_generation()),
      rings_(rings) {
  std::ranges::generate(rings_, std::make_shared<Ring>);
}

bool Reactor::belongs_to_this_process() const noexcept { return fork_generation_ == fork_generation(); }

int Reactor::lend_to_host() noexcept {
  has_host_ = true;
  return epoll_->get();
}

// Only a task calls this, so the reactor has not stopped yet.
void Reactor::add(Registration& entry, std::shared_ptr<Readiness> target) noexcept {
  const std::lock_guard guard(lock_);
  entry.target = std::move(target);
  active_.push_back(entry);
  ++active_count_;
}

std::shared_ptr<const OwnedFd> Reactor::share_epoll() const noexcept {
  const std::lock_guard guard(lock_);
  return epoll_;
}

Result<void> Reactor::watch(int fd, Registration& entry, Readiness& target, Interest interest) noexcept {
  const Interest before = entry.interest;
  if (before >= interest) return {};
  const std::shared_ptr<const OwnedFd> epoll = share_epoll();
  if (!epoll) return Errc::runtime_gone;
  epoll_event request{.events = EPOLLIN | EPOLLRDHUP | EPOLLPRI | EPOLLET, .data = {.ptr = &target}};
  if (interest == Interest::reading_and_writing) request.events |= EPOLLOUT;
  if (epoll_ctl(epoll->get(), before == Interest::nothing ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, &request) < 0) {
    return explain_refusal(last_error());
  }
  entry.interest = interest;
  return {};
}

void Reactor::remove(int fd, Registration& entry) noexcept {
  if (!belongs_to_this_process()) return;
  const bool is_watched = entry.interest != Interest::nothing;
  // Closing is not enough: epoll registers the open file, which a duplicate or a child process may keep open.
  if (const auto epoll = is_watched ? share_epoll() : nullptr) epoll_ctl(epoll->get(), EPOLL_CTL_DEL, fd, nullptr);
  const std::lock_guard guard(lock_);
  if (!epoll_) return;
  active_.remove(entry);
  --active_count_;
  if (!is_watched) return entry.target.reset();  // No event points to the entry.
  retired_.push_back(entry);
  if (++retired_count_ == most_retired) unpark();  // The lock keeps `stop` from closing the eventfd meanwhile.
}

void Reactor::free_retired() noexcept {
  std::unique_lock guard(lock_);
  List<Registration> retired = std::exchange(retired_, {});
  retired_count_ = 0;
  guard.unlock();
  while (Registration* entry = retired.pop_front()) std::exchange(entry->target, nullptr);
}

void Reactor::fetch_events(int timeout_ms) noexcept {
  ROUSE_ASSERT(fetched_ == 0, "the events of a park are polled before more are fetched");
  if (retired_count_ > 0) free_retired();
  const int count = epoll_wait(epoll_->get(), events_.data(), events_per_call, timeout_ms);
  if (count < 0 && errno != EINTR) fatal("epoll_wait failed: has the program closed a descriptor that was rouse's?");
  fetched_ = count < 0 ? 0 : static_cast<std::size_t>(count);
  // More events may be left, and a host that waits for edges would not be told of those again.
  if (fetched_ == events_per_call && has_host_) unpark();
}

void Reactor::park(WakeTime deadline) noexcept {
  if (!deadline) return fetch_events(-1);
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - steady_now());
  fetch_events(static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, std::numeric_limits<int>::max())));
}

// After a park that has fetched events, this makes no system call.
void Reactor::poll() noexcept {
  if (fetched_ == 0) fetch_events(0);
  for (const epoll_event& event : std::span(events_).first(std::exchange(fetched_, 0))) {
    if (event.data.u64 % 2 == 1) [[unlikely]] {
      rings_[event.data.u64 / 2]->reap();
    } else if (void* target = event.data.ptr) {
      static_cast<Readiness*>(target)->notify(event_of(event.events));
    }
  }
}

void Reactor::unpark() noexcept { eventfd_write(eventfd_->get(), 1); }

void Reactor::add_to(Metrics& metrics) const noexcept {
  for (const std::shared_ptr<Ring>& ring : rings_) ring->add_to(metrics.files);
  const std::lock_guard guard(lock_);
  metrics.sockets = active_count_;
}

void Reactor::stop() noexcept {
  for (const std::shared_ptr<Ring>& ring : rings_) ring->stop();
  std::unique_lock guard(lock_);
  epoll_.reset();
  eventfd_.reset();
  List<Registration> orphans = std::exchange(active_, {});
  active_count_ = 0;
  guard.unlock();
  while (Registration* entry = orphans.pop_front()) std::exchange(entry->target, nullptr)->fail(Errc::runtime_gone);
  free_retired();
}

}  // namespace rouse::detail
