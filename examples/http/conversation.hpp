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
  std::size_t max_header_bytes = std::size_t{8} * 1024;
  std::size_t max_body_bytes = std::size_t{1024} * 1024;
  /// Makes each connection end with the last request that has come.
  std::atomic<bool> is_closing = false;
};

class Conversation {
 public:
  explicit Conversation(const Site& site);
  ~Conversation();

  /// Appends the answers to the requests in `input`, and says how much of it was used. It stops early once there is
  /// much to send, so call it again after sending.
  std::size_t feed(std::string_view input, std::string& output);
  bool is_in_request() const noexcept { return request_ != nullptr; }
  /// The last answer has been given.
  bool is_over() const noexcept { return is_over_; }

 private:
  struct Request;

  void answer(bool is_last, std::string& output);
  void refuse(unsigned status, std::string& output);

  const Site& site_;
  std::unique_ptr<Request> request_;
  bool is_over_ = false;
};

}  // namespace http
