// RESP2, the protocol of Redis: a codec for requests, and the encodings of replies.
#pragma once

#include <charconv>
#include <cstdint>
#include <iterator>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rouse/rouse.hpp>

namespace resp {

/// A command's name, and then its arguments.
using Request = std::vector<std::string>;

template <class Number>
std::optional<Number> parse(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

inline std::string integer(std::integral auto number) { return ':' + std::to_string(number) + "\r\n"; }
/// The start of an array, which the encodings of `count` elements must follow.
inline std::string array(std::size_t count) { return '*' + std::to_string(count) + "\r\n"; }
inline std::string bulk(std::string_view text) {
  return ('$' + std::to_string(text.size()) + "\r\n").append(text).append("\r\n");
}
/// `text` must not come from a client, since a line break in it would start another reply.
inline std::string error(const std::string& text) { return '-' + text + "\r\n"; }
constexpr const char* ok = "+OK\r\n";
constexpr const char* null_bulk = "$-1\r\n";
constexpr const char* null_array = "*-1\r\n";

/// A request is an array of bulk strings, as in "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", or a line of unquoted words.
class Codec {
 public:
  using Frame = Request;

  Codec(std::size_t limit, bool allows_words) : limit_(limit), allows_words_(allows_words) {}

  std::size_t max_encoded_size() const { return limit_; }

  // Each call takes one part of a request, so a request that trickles in is parsed only once.
  rouse::Decoded<Request> decode(std::string_view& bytes) {
    if (bytes.empty()) return std::nullopt;
    const bool is_words = missing_ == 0 && allows_words_ && bytes[0] != '*';
    if (!is_words && bytes[0] != (missing_ == 0 ? '*' : '$')) return std::errc::bad_message;
    const std::size_t line_end = bytes.substr(0, longest_line).find('\n');
    if (line_end == std::string_view::npos && bytes.size() >= longest_line) return rouse::Errc::too_long;
    if (line_end == std::string_view::npos) return std::nullopt;
    const std::string_view line = bytes.substr(0, line_end + 1);
    if (is_words) {
      bytes.remove_prefix(line.size());
      std::istringstream words{std::string(line)};
      return Request(std::istream_iterator<std::string>(words), {});
    }

    const auto number = line.ends_with("\r\n") ? parse<std::size_t>(line.substr(1, line.size() - 3)) : std::nullopt;
    if (!number) return std::errc::bad_message;
    if (*number > (missing_ == 0 ? most_arguments : limit_)) return rouse::Errc::too_long;
    if (missing_ == 0) {
      missing_ = *number;
      request_.reserve(usual_arguments);
      bytes.remove_prefix(line.size());
    } else if (bytes.size() >= line.size() + *number + 2) {
      if (bytes.substr(line.size() + *number, 2) != "\r\n") return std::errc::bad_message;
      request_.emplace_back(bytes.substr(line.size(), *number));
      bytes.remove_prefix(line.size() + *number + 2);
      --missing_;
    }
    if (missing_ > 0) return std::nullopt;
    return std::exchange(request_, {});
  }

  /// The functions above have done the encoding, so that one message can go to many subscribers.
  static rouse::Result<void> encode(std::string_view reply, std::string& out) {
    out += reply;
    return {};
  }

 private:
  static constexpr std::size_t longest_line = 4096;
  static constexpr std::size_t most_arguments = 65'536;
  static constexpr std::size_t usual_arguments = 5;

  std::size_t limit_;
  bool allows_words_;
  Request request_;
  std::size_t missing_ = 0;  ///< How many arguments `request_` still lacks.
};

}  // namespace resp
