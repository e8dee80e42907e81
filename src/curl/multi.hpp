// libcurl's multi-socket interface, reduced to one descriptor and one deadline. One thread at a time may use it.
//
// libcurl's sockets are in an epoll set of their own, and not in the reactor, for two reasons. libcurl may leave data
// unread, so it needs level-triggered events. And it may close a socket before it says so, when the number may be
// someone else's already. In a private set, removing that number harms nobody.
#pragma once

#include <curl/curl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <system_error>
#include <unordered_map>
#include <vector>

#include <rouse/curl.hpp>
#include <rouse/time/clock.hpp>

#include "io/system.hpp"

namespace rouse::detail {

/// Every function that gives an error code gives one that is false for success.
class CurlMulti {
 public:
  struct Finished {
    CURL* easy;
    std::error_code error;
  };

  /// How many events one `run` handles, and how many transfers the driver starts before it. Other tasks and
  /// cancellations wait for a batch, and a small batch costs more system calls for each event.
  static constexpr int batch_size = 64;

  explicit CurlMulti(const std::vector<CurlOption>& options);
  CurlMulti(const CurlMulti&) = delete;
  CurlMulti& operator=(const CurlMulti&) = delete;

  std::error_code add(CURL* easy) noexcept;
  void remove(CURL* easy) noexcept;
  /// Fails if a callback refuses the data that libcurl had kept for it.
  std::error_code resume(CURL* easy) noexcept;

  /// Lets libcurl handle its timer, if that is due, and a batch of events. After a failure no transfer can be relied on
  /// to go on.
  std::error_code run() noexcept;
  std::optional<Finished> next_finished() noexcept;

  /// `run` has work when this descriptor is readable, and at the deadline.
  int descriptor() const noexcept { return epoll_.get(); }
  Clock::time_point deadline() const noexcept { return failure_ ? Clock::time_point() : deadline_; }

 private:
  static int on_socket(CURL* easy, curl_socket_t socket, int what, void* self, void* assigned) noexcept;
  static int on_timer(CURLM* handle, long milliseconds, void* self) noexcept;

  std::error_code watch(int socket, std::uint32_t events) noexcept;
  bool control(int operation, int socket, std::uint32_t events) noexcept;
  void act(curl_socket_t socket, int events) noexcept;

  OwnedFd epoll_;
  std::unordered_map<int, std::uint32_t> wanted_;  ///< The events that libcurl wants, for each socket.
  Clock::time_point deadline_ = Clock::time_point::max();
  std::error_code failure_;  ///< What the next `run` reports.
  /// This member is the last, because its clean-up calls the callbacks that use the others.
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> handle_{nullptr, curl_multi_cleanup};
};

}  // namespace rouse::detail
