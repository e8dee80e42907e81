// One connection's HTTP/1.1, on Boost.Beast's parser. It does no I/O: bytes go in, and bytes come out.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace http {

struct Page {
  std::string content_type;
  std::function<std::string()> render;
};

/// What all connections share.
struct Site {
  std::map<std::string, Page, std::less<>> pages = {{"/", {"text/plain", [] { return "Hello from rouse\n"; }}}};
  /// Limits each of these: the request line, the header's fields, the chunks' extensions and the trailer's fields.
  /// Keep it under 64 KiB, which is the longest field that Beast can hold.
  std::size_t max_header_bytes = std::size_t{8} * 1024;
  std::size_t max_body_bytes = std::size_t{1024} * 1024;
  /// Makes each connection end with the last request that has come.
  std::atomic<bool> is_closing = false;
};

class RequestReader;

class Conversation {
 public:
  explicit Conversation(const Site& site);
  ~Conversation();

  /// Appends the answers to the requests in `input`, and says how much of it was used. It stops early once there is
  /// much to send, so call it again after sending.
  std::size_t feed(std::string_view input, std::string& output);
  /// A request has begun, and has not been answered. Empty lines do not begin one.
  bool is_in_request() const noexcept;
  /// The last answer has been given.
  bool is_over() const noexcept { return is_over_; }

 private:
  const Site& site_;
  std::unique_ptr<RequestReader> reader_;
  bool is_over_ = false;
};

}  // namespace http
