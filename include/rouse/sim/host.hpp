#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/io/address.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {
namespace detail {
class SimHost;
}

/// The behaviour of a simulated disk.
struct DiskOptions {
  Duration longest_delay = std::chrono::milliseconds(1);  ///< A call takes up to this long.
  /// A write fails with `std::errc::no_space_on_device` if the files would then hold more bytes than this.
  std::uint64_t capacity = std::numeric_limits<std::uint64_t>::max();
  double errors = 0;  ///< The chance, from 0 to 1, that a read, a write or a sync fails with `std::errc::io_error`.
};

/// What a host is added to a `Cluster` with.
struct HostOptions {
  /// How far the host's clock is ahead of the test's when the host is added, by at most 100 days either way.
  Clock::duration clock_offset = {};
  double clock_drift = 0;  ///< As for `Host::set_clock_drift`.
  DiskOptions disk = {};
  /// If the program gives a failed `Result` or throws `std::system_error`, it is started again after a moment, as under
  /// a service manager. By default that fails the simulation, as any other exception does.
  bool restart_on_failure = false;
  bool spared = false;  ///< `Cluster::inject_faults` leaves the host alone, apart from its links.
};

/// A simulated machine, which runs one program. Copies refer to the same host.
///
/// Errors: every call but `name` and the addresses throws `UsageError` outside the host's simulation, or once its
/// `Cluster` is gone.
class Host {
 public:
  /// An empty host, to be assigned to.
  Host() noexcept = default;
  /// Not for users.
  explicit Host(std::shared_ptr<detail::SimHost> state) noexcept : state_(std::move(state)) {}

  /// The name that the host was added with.
  const std::string& name() const;
  /// The host's IPv4 address, to which its name resolves, with port 0.
  SocketAddress address() const;
  /// As `address`, for IPv6.
  SocketAddress ipv6_address() const;

  /// True from the start of the program until it returns, is killed or crashes. A paused host is running.
  bool is_running() const;
  /// True between `pause` and `resume`.
  bool is_paused() const;

  /// Stops polling the host's tasks, as `SIGSTOP` does. Its clock runs on, and its sockets still receive.
  void pause() const;
  /// Lets the tasks of a paused host run again.
  void resume() const;

  /// Cuts the host's power. At the first poll, its sockets fall silent and its disk loses a seeded part of what was not
  /// synced. Only then are its tasks cancelled, and the call ends when they have been drained. Their calls on sockets
  /// and files fail, and their exceptions are dropped.
  ///
  /// Errors: the future throws `UsageError` for the test's own host.
  ///
  /// Cancel safety: once the call has been polled, the host has crashed, and its tasks are drained all the same.
  Task<> crash() const;
  /// Calls the program again, once the tasks of its previous run have been drained. The files are as that run left
  /// them.
  ///
  /// Errors: throws `UsageError` if the host is running.
  void restart() const;
  /// Waits until the host is not running, and its tasks have been drained.
  ///
  /// Errors: the future throws `UsageError` for the test's own host.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Task<> stopped() const;

  /// Sends a signal to the program, for its `Signals`. A signal that it does not watch has Linux's default effect, so
  /// `SIGTERM` kills it. A program that is killed cannot say goodbye either, but its sockets are closed and its writes
  /// stay in the page cache. A host that is not running ignores the call.
  ///
  /// Errors: throws `std::invalid_argument` if there is no such signal.
  void signal(int number) const;

  /// With a drift of 0.01, the host's clock gains a second in a hundred.
  ///
  /// Errors: throws `std::invalid_argument` unless the drift is from -0.5 to 1.
  void set_clock_drift(double drift) const;
  /// Makes the host's clock jump ahead. `Clock` is steady, so it cannot be set back.
  void advance_clock(Duration length) const;
  /// Changes the behaviour of the host's disk.
  ///
  /// Errors: throws `std::invalid_argument` unless `errors` is from 0 to 1.
  void set_disk(const DiskOptions& options) const;

  /// Spawns tasks in the present run of the host's program, so that a test can see the host's files or use its network.
  Spawner spawner() const;

  friend bool operator==(const Host&, const Host&) = default;

  /// Not for users.
  detail::SimHost& state() const;

 private:
  const detail::SimHost& known() const;

  std::shared_ptr<detail::SimHost> state_;
};

/// The host of the calling task. The test's own tasks are on a host named "test", which cannot be paused, killed or
/// crashed.
///
/// Errors: throws `UsageError` outside a simulation.
Host current_host();

}  // namespace rouse
