// Races the connections to several addresses of one host, as RFC 8305 describes.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <system_error>
#include <vector>

#include <rouse/io/tcp.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse::detail {

/// The RFC's "Connection Attempt Delay", at the value that it recommends.
inline constexpr std::chrono::milliseconds connection_attempt_delay{250};

/// A future of the first connection that is made. Another attempt starts whenever one fails, and whenever the latest
/// has been under way for `connection_attempt_delay`. Destroying the future closes the attempts that are left.
class HappyEyeballs {
 public:
  using Connect = std::function<Task<Result<TcpStream>>(const SocketAddress&)>;

  /// `addresses` is in the order of preference, and is not empty.
  HappyEyeballs(std::span<const SocketAddress> addresses, Connect connect);
  HappyEyeballs(HappyEyeballs&&) = default;
  ~HappyEyeballs();

  Poll<Result<TcpStream>> poll(Context& cx);
  void describe(Inspector& inspector) const;

 private:
  struct Candidate {
    SocketAddress address;
    Task<Result<TcpStream>> attempt = {};
    std::error_code failure = {};
  };

  bool is_next_due(Context& cx);
  std::error_code most_telling_failure() const;

  Connect connect_;
  std::vector<Candidate> candidates_;
  std::size_t started_ = 0;
  std::size_t failed_ = 0;
  std::size_t due_ = 1;  ///< How many attempts may start without a delay.
  Sleep delay_{connection_attempt_delay};
};

}  // namespace rouse::detail
