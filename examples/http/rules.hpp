// What RFC 9110 and RFC 9112 ask a server to check in a request, and Beast's parser leaves to its user.
//
// If a proxy and the server behind it disagree on where a request ends, one client can smuggle a request into another
// client's connection. So whatever could be read in two ways is refused, and a refusal closes the connection.
#pragma once

#include <arpa/inet.h>

#include <algorithm>
#include <boost/beast/http/message.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace http {

using Field = boost::beast::http::field;
using Header = boost::beast::http::request_header<>;
using Status = boost::beast::http::status;
using Verb = boost::beast::http::verb;

struct Refusal : std::runtime_error {
  Refusal(Status status, const std::string& why) : std::runtime_error(why), status(status) {}
  Status status;
};

inline void require(bool holds, const char* why, Status status = Status::bad_request) {
  if (!holds) throw Refusal(status, why);
}

// Pieces of the grammar. The functions of <cctype> would depend on the locale.

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_hex_digit(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }
inline bool is_alphanumeric_or(std::string_view others, char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || others.find(c) != std::string_view::npos;
}
inline std::string_view view(boost::beast::string_view text) { return {text.data(), text.size()}; }
inline bool is_word(std::string_view text, const char* word) {
  return boost::beast::iequals({text.data(), text.size()}, word);
}

/// RFC 3986 §2: true if `text` holds only the characters that any part of a URI may hold, escapes such as `%20`, and
/// the given `delimiters`.
inline bool is_uri_part(std::string_view text, std::string_view delimiters) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_escape =
        text[at] == '%' && at + 2 < text.size() && is_hex_digit(text[at + 1]) && is_hex_digit(text[at + 2]);
    if (!is_alphanumeric_or("-._~!$&'()*+,;=", text[at]) && !is_escape &&
        delimiters.find(text[at]) == std::string_view::npos)
      return false;
  }
  return true;
}

/// RFC 9110 §4.2.1 and §4.2.4: an authority has a host that is not empty, an optional port, and no user name.
inline bool is_authority(std::string_view text) {
  const std::size_t colon = text.find_last_not_of("0123456789");
  const std::string_view host = colon != std::string_view::npos && text[colon] == ':' ? text.substr(0, colon) : text;
  if (!host.starts_with('[') || !host.ends_with(']')) return !host.empty() && is_uri_part(host, "");
  in6_addr address{};
  return inet_pton(AF_INET6, std::string(host.substr(1, host.size() - 2)).c_str(), &address) == 1;
}

/// RFC 9110 §5.3 and §5.6.1: all the fields of one name make one list, in which empty elements do not count.
inline std::vector<std::string_view> list_of(const Header& header, Field name) {
  std::vector<std::string_view> elements;
  for (auto [field, end] = header.equal_range(name); field != end; ++field) {
    const std::string_view value = view(field->value());
    for (std::size_t at = 0; (at = value.find_first_not_of(", \t", at)) != std::string_view::npos;) {
      const std::string_view element = value.substr(at, value.find(',', at) - at);
      elements.push_back(element.substr(0, element.find_last_not_of(" \t") + 1));
      at += element.size();
    }
  }
  return elements;
}

inline std::size_t count_word(const std::vector<std::string_view>& list, const char* word) {
  return static_cast<std::size_t>(std::ranges::count_if(list, [&](auto element) { return is_word(element, word); }));
}

// The rules for single lines.

/// RFC 9112 §2.2 and RFC 9110 §5.5: a line holds no control character but tabs and its CRLF. So a line is read up to
/// the first character for which `ends_line` is true, and then given to `check_line_ending`.
inline bool ends_line(char c) { return (static_cast<unsigned char>(c) < ' ' && c != '\t' && c != '\r') || c == '\x7f'; }

inline void check_line_ending(std::string_view line) {
  require(line.ends_with("\r\n") && line.find('\r') == line.size() - 2,
          "a line holds a bare CR or LF, or another control character");
}

/// RFC 9112 §2.3, and RFC 9110 §15.6.6.
inline void check_version(std::string_view request_line) {
  const std::string_view version = request_line.substr(request_line.rfind(' ') + 1);
  require(version.size() == 10 && version.starts_with("HTTP/") && is_digit(version[5]) && version[6] == '.' &&
              is_digit(version[7]),
          "the request line does not end with an HTTP version");
  require(version[5] == '1', "only HTTP/1 is supported", Status::http_version_not_supported);
}

/// RFC 9112 §5.1 and §5.2: no whitespace comes before the colon, and no line is folded onto the one before it.
inline void check_field_line(std::string_view line) {
  const std::string_view name = line.substr(0, line.find(':'));
  require(!name.empty() && std::ranges::all_of(name, [](char c) { return is_alphanumeric_or("-!#$%&'*+.^_`|~", c); }),
          "a field line does not begin with a name and a colon");
}

// The rules for the header as a whole.

/// RFC 9112 §6.1 and §6.3. Beast refuses a Content-Length that is malformed, or that differs from another
/// Content-Length.
inline void check_framing(const Header& header) {
  if (header.count(Field::transfer_encoding) == 0) return;
  require(header.version() >= 11, "HTTP/1.0 has no Transfer-Encoding");
  require(header.count(Field::content_length) == 0, "there is both a Transfer-Encoding and a Content-Length");
  const std::vector<std::string_view> codings = list_of(header, Field::transfer_encoding);
  require(count_word(codings, "chunked") == 1 && is_word(codings.back(), "chunked"),
          "chunked must be the last transfer coding, and come once");
  require(codings.size() == 1, "only the chunked transfer coding is supported", Status::not_implemented);
}

/// RFC 9112 §3.2: an HTTP/1.1 request has exactly one Host field, whose value may be empty.
inline void check_host(const Header& header) {
  const std::size_t count = header.count(Field::host);
  require(count == 1 || (count == 0 && header.version() < 11), "there must be exactly one Host");
  const std::string_view host = view(header[Field::host]);
  require(host.empty() || is_authority(host), "the Host is invalid");
}

/// RFC 9112 §3.2.1 to §3.2.4: checks the target, in any of its four forms. Returns its path, or `*` for the whole
/// server.
inline std::string_view path_of(const Header& header) {
  std::string_view target = view(header.target());
  if (header.method() == Verb::connect) {
    require(is_authority(target), "the target of CONNECT must be a host and a port");
    throw Refusal(Status::not_implemented, "this server is no proxy");  // What follows may be meant for the tunnel.
  }
  if (header.method() == Verb::options && target == "*") return target;
  if (!target.starts_with('/')) {
    const std::size_t scheme_size = target.find("://");
    require(scheme_size != std::string_view::npos, "the target is neither a path nor an absolute URI");
    // RFC 9110 §7.4: a connection without TLS must not answer for https.
    require(is_word(target.substr(0, scheme_size), "http"), "only the http scheme is served",
            Status::misdirected_request);
    target.remove_prefix(scheme_size + 3);
    const std::string_view authority = target.substr(0, target.find_first_of("/?"));
    require(is_authority(authority), "the target's host is invalid");
    target.remove_prefix(authority.size());
  }
  require(is_uri_part(target, "/?:@"), "the target holds a character that must be escaped");
  return target.starts_with('/') ? target.substr(0, target.find('?')) : "/";
}

/// RFC 9110 §10.1.1: checks the expectations, and returns whether the client waits for a 100 response. HTTP/1.0 has
/// neither expectations nor that status.
inline bool expects_continue(const Header& header) {
  if (header.version() < 11) return false;
  const std::vector<std::string_view> expectations = list_of(header, Field::expect);
  require(count_word(expectations, "100-continue") == expectations.size(), "only 100-continue can be expected",
          Status::expectation_failed);
  return !expectations.empty();
}

/// RFC 9112 §9.3: true if the connection stays open after this request. Beast's `keep_alive()` reads only the first
/// Connection field.
inline bool is_persistent(const Header& header) {
  const std::vector<std::string_view> options = list_of(header, Field::connection);
  return count_word(options, "close") == 0 && (header.version() >= 11 || count_word(options, "keep-alive") > 0);
}

}  // namespace http
