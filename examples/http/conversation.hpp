// The HTTP/1.1 protocol for one connection, built on Boost.Beast's parser. This code does no I/O: bytes go in, and
// bytes come out.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace http {

struct Page {
  std::string content_type;
  std::function<std::string()> render;
  /// Stands in for a handler that computes. The server spends this time before it sends the page; see `take_work`.
  std::chrono::microseconds work = {};
};

/// What all connections share.
struct Site {
  std::map<std::string, Page, std::less<>> pages = {{"/", {"text/plain", [] { return "Hello from rouse\n"; }}}};
  /// A separate limit for each of the request line, the header fields, the chunk extensions and the trailer fields.
  /// Keep the limit under 64 KiB, which is the longest field that Beast can hold.
  std::size_t max_header_bytes = std::size_t{8} * 1024;
  std::size_t max_body_bytes = std::size_t{1024} * 1024;
  /// Once this is set, each connection closes after answering the requests that have already arrived.
  std::atomic<bool> is_closing = false;
};

class RequestReader;

class Conversation {
 public:
  explicit Conversation(const Site& site);
  ~Conversation();

  /// Appends the responses to the requests in `input` to `output`, and returns how many bytes of `input` were used. It
  /// stops early once `output` is large, so call it again after sending.
  std::size_t feed(std::string_view input, std::string& output);
  /// The summed `work` of the pages that `feed` has answered with since the last call.
  std::chrono::microseconds take_work() noexcept { return std::exchange(work_, {}); }
  /// True if a request has begun and has not been answered. Empty lines do not begin a request.
  bool is_in_request() const noexcept;
  /// True once the connection's last response has been written to `output`.
  bool is_over() const noexcept { return is_over_; }

 private:
  const Site& site_;
  std::unique_ptr<RequestReader> reader_;
  std::chrono::microseconds work_ = {};
  bool is_over_ = false;
};

}  // namespace http
