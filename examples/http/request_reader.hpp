// Reads one request. The reader gathers and checks lines itself, and gives Beast's parser only a whole header or a
// whole chunk-size line, because Beast's own limits and errors depend on how its input is split, and on its version.
#pragma once

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "rules.hpp"

namespace http {

class RequestReader {
 public:
  RequestReader(std::size_t max_header_bytes, std::size_t max_body_bytes) : max_header_bytes_(max_header_bytes) {
    parser_.header_limit(static_cast<std::uint32_t>(2 * max_header_bytes));  // the request line and the fields
    parser_.body_limit(max_body_bytes);
  }

  /// Takes up to one line, or some content, from the front of `input`, which must not be empty. Throws `Refusal`.
  void read(std::string_view& input) {
    if (content_left_ == 0) return read_line(input);
    const std::size_t used = parse(input.substr(0, content_left_));
    input.remove_prefix(used);
    content_left_ -= used;
    if (parser_.is_done()) begin(Part::done);
  }

  bool has_begun() const { return part_ != Part::request_line || !text_.empty(); }
  bool has_header() const { return part_ > Part::header; }
  bool is_done() const { return part_ == Part::done; }
  /// True if the method is HEAD. The answer is valid even for a request that is refused.
  bool is_head() const { return is_head_; }

  // The next three are valid once `has_header()` is true.
  const auto& request() const { return parser_.get(); }
  std::string_view path() const { return path_; }
  bool wants_continue() const { return wants_continue_; }

 private:
  /// What the next line belongs to.
  enum class Part { request_line, header, chunk_size, chunk_end, trailer, done };

  /// RFC 9112 §2.2 asks a server to skip at least one empty line before a request, because old clients send a CRLF
  /// after their content.
  static constexpr int most_empty_lines = 8;
  /// A chunk needs no more than 16 digits and two CRLFs. Only the framing beyond that counts towards the limit.
  static constexpr std::size_t chunk_overhead = 20;

  void begin(Part part) {
    part_ = part;
    counted_ = 0;
  }

  void read_line(std::string_view& input) {
    if (counted_ == max_header_bytes_) throw too_long();
    const std::string_view allowed = input.substr(0, max_header_bytes_ - counted_);
    const auto length = static_cast<std::size_t>(std::ranges::find_if(allowed, ends_line) - allowed.begin());
    const std::string_view piece = allowed.substr(0, length + 1);
    text_ += piece;
    counted_ += piece.size();
    input.remove_prefix(piece.size());
    if (part_ == Part::request_line) is_head_ = text_.starts_with("HEAD ");
    if (length == allowed.size()) return;

    const std::string_view line = std::string_view(text_).substr(line_start_);
    check_line_ending(line);
    take_line(line);
    line_start_ = text_.size();
  }

  void take_line(std::string_view line) {
    const bool is_empty = line == "\r\n";
    if (part_ == Part::request_line) {
      is_empty ? skip_empty_line() : take_request_line();
    } else if (part_ == Part::header) {
      is_empty ? take_header() : check_field_line(line);
    } else if (part_ == Part::chunk_size) {
      take_chunk_size(line);
    } else if (part_ == Part::chunk_end) {
      require(is_empty, "a chunk is longer than its size");
      part_ = Part::chunk_size;
    } else {
      // RFC 9112 §7.1.2: trailer fields may be dropped, and must not join the header, where Beast would put them.
      is_empty ? begin(Part::done) : check_field_line(line);
    }
  }

  void skip_empty_line() {
    require(++empty_lines_ <= most_empty_lines, "too many empty lines come before the request");
    text_.clear();
    begin(Part::request_line);
  }

  void take_request_line() {
    check_version(text_);
    // RFC 9110 §2.5: a later minor version is read as HTTP/1.1. Beast would refuse the later version.
    char& minor_version = text_[text_.size() - 3];
    minor_version = std::min(minor_version, '1');
    begin(Part::header);
  }

  void take_header() {
    parse(text_);
    text_.clear();
    check_framing(request());
    check_host(request());
    path_ = path_of(request());
    wants_continue_ = expects_continue(request());
    content_left_ = parser_.content_length().value_or(0);
    begin(parser_.is_done() ? Part::done : Part::chunk_size);
  }

  void take_chunk_size(std::string_view line) {
    std::from_chars(line.data(), line.data() + line.size(), content_left_, 16);  // parse(), below, checks the line.
    if (content_left_ == 0) text_ += "\r\n";  // Beast is told that no trailer follows the last chunk.
    parse(text_);
    text_.clear();
    counted_ -= std::min(counted_, chunk_overhead);
    part_ = Part::chunk_end;
    if (parser_.is_done()) begin(Part::trailer);
  }

  std::size_t parse(std::string_view bytes) {
    boost::beast::error_code error;
    const std::size_t used = parser_.put(boost::asio::buffer(bytes.data(), bytes.size()), error);
    require(error != boost::beast::http::error::body_limit, "the content is too large", Status::payload_too_large);
    if (error) throw Refusal(Status::bad_request, "the request is malformed: " + error.message());
    return used;
  }

  /// The refusal for the part that has exceeded its limit. See RFC 9112 §3 and §7.1.1, and RFC 9110 §5.4.
  Refusal too_long() const {
    if (part_ == Part::header || part_ == Part::trailer)
      return {Status::request_header_fields_too_large, "the fields are too large"};
    if (part_ != Part::request_line) return {Status::bad_request, "the lines between the chunks are too long"};
    if (text_.find(' ') == std::string::npos) return {Status::not_implemented, "the method is too long"};
    return {Status::uri_too_long, "the target is too long"};
  }

  boost::beast::http::request_parser<boost::beast::http::string_body> parser_;
  std::size_t max_header_bytes_;
  Part part_ = Part::request_line;
  std::string text_;              ///< The lines that Beast has not been given.
  std::size_t line_start_ = 0;    ///< Where the last line in `text_` begins.
  std::size_t counted_ = 0;       ///< The bytes that count towards `max_header_bytes_`.
  std::size_t content_left_ = 0;  ///< The bytes of content before the next line, or before the request's end.
  int empty_lines_ = 0;
  std::string_view path_;
  bool is_head_ = false;
  bool wants_continue_ = false;
};

}  // namespace http
