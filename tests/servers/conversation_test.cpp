// Checks the HTTP example against RFC 9110 and RFC 9112. Each input is fed whole, byte by byte, and split at each
// place.
#include "http/conversation.hpp"

#include <doctest/doctest.h>

#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "http/date.hpp"

namespace {

using namespace std::string_literals;

constexpr std::size_t http_limit = 200;

/// What the server sends when these pieces arrive in turn. `<closed>` stands for the end of the connection.
std::string transcript(const std::vector<std::string_view>& pieces) {
  const http::Site site{.max_header_bytes = http_limit, .max_body_bytes = http_limit};
  http::Conversation conversation(site);
  std::string input;
  std::string output;
  for (const std::string_view piece : pieces) {
    input += piece;
    input.erase(0, conversation.feed(input, output));
  }
  return conversation.is_over() ? output + "<closed>" : output;
}

/// Checks that the answer is the same however `input` is split, and returns the answer with `*` for each date.
std::string answer_to(std::string_view input) {
  const auto undated = [](std::string text) {
    for (std::size_t at = 0; (at = text.find("\r\nDate: ", at)) != std::string::npos; ++at)
      text.replace(at + 8, 29, "*");
    return text;
  };
  std::string whole = undated(transcript({input}));
  std::vector<std::string_view> bytes;
  for (std::size_t split = 0; split < input.size(); ++split) {
    CAPTURE(split);
    CHECK_EQ(undated(transcript({input.substr(0, split), input.substr(split)})), whole);
    bytes.push_back(input.substr(split, 1));
  }
  CHECK_EQ(undated(transcript(bytes)), whole);
  return whole;
}

struct HttpCase {
  std::string input;
  std::string statuses;
};

/// A good request follows each input. So `200` ends the statuses if the connection still parses requests correctly, and
/// `closed` ends them if the server has closed it.
void check_statuses(std::initializer_list<HttpCase> cases) {
  for (const HttpCase& one : cases) {
    INFO(one.input);
    const std::string answer = answer_to(one.input + "GET / HTTP/1.1\r\nHost: a\r\n\r\n");
    std::string statuses;
    for (std::size_t at = 0; (at = answer.find("HTTP/1.1 ", at)) != std::string::npos; ++at) {
      statuses += answer.substr(at + 9, 4);
      CHECK_EQ(answer.substr(answer.find('\r', at), 11), "\r\nDate: *\r\n");
    }
    CHECK_EQ(answer.ends_with("<closed>") ? statuses + "closed" : statuses.substr(0, statuses.size() - 1),
             one.statuses);
  }
}

constexpr const char* served = "200 200";
constexpr const char* refused = "400 closed";

std::string with_line(const std::string& line) { return line + "\r\nHost: a\r\n\r\n"; }
std::string with_target(const std::string& target) { return with_line("GET " + target + " HTTP/1.1"); }
std::string with_host(const std::string& host) { return "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n"; }
std::string with_fields(const std::string& fields) { return "GET / HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n\r\n"; }
std::string with_coding(const std::string& coding) { return with_fields("Transfer-Encoding: " + coding) + "0\r\n\r\n"; }
std::string with_chunks(const std::string& chunks) { return with_fields("Transfer-Encoding: chunked") + chunks; }
std::string with_trailer(const std::string& fields) { return with_chunks("1\r\nx\r\n0\r\n" + fields + "\r\n\r\n"); }
std::string in_http_1_0(const std::string& fields) { return "GET / HTTP/1.0\r\n" + fields + "\r\n\r\n"; }

std::string times(std::size_t count, const std::string& text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST_CASE("http: the request line has a method, a target and a version") {
  check_statuses({
      {with_line("GET / HTTP/1.1"), served},
      {with_line("GET / HTTP/1.2"), served},
      {with_line("GET / HTTP/2.0"), "505 closed"},
      {with_line("GET / HTTP/0.9"), "505 closed"},
      {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "505 closed"},
      {with_line("GET / HTTP/1.10"), refused},
      {with_line("GET / HTTP/1.x"), refused},
      {with_line("GET / HTTP/x.1"), refused},
      {with_line("GET / HTTP/1"), refused},
      {with_line("GET / http/1.1"), refused},
      {with_line("GET /"), refused},
      {with_line("HTTP/1.1"), refused},
      {with_line("GET HTTP/1.1"), refused},
      {with_line(" GET / HTTP/1.1"), refused},
      {with_line("GET  / HTTP/1.1"), refused},
      {with_line("GET\t/ HTTP/1.1"), refused},
      {with_line("GET /a b HTTP/1.1"), refused},
      {with_line("GET / HTTP/1.1 "), refused},
  });
}

TEST_CASE("http: a few empty lines may come before each request") {
  check_statuses({
      {"\r\n" + with_target("/"), served},
      {times(8, "\r\n") + with_target("/") + times(8, "\r\n"), served},
      {times(9, "\r\n"), refused},
      {"\n", refused},
      {"\r", refused},
      {" \r\n", refused},
  });
  const http::Site site;
  http::Conversation conversation(site);
  std::string output;
  conversation.feed("\r\n", output);
  CHECK_FALSE(conversation.is_in_request());
  conversation.feed("G", output);
  CHECK(conversation.is_in_request());
}

TEST_CASE("http: an unknown method is told apart from one that is not allowed") {
  check_statuses({
      {with_line("DELETE / HTTP/1.1"), "405 200"},
      {with_line("DELETE /absent HTTP/1.1"), "404 200"},
      {with_line("BREW / HTTP/1.1"), "501 200"},
      {with_line("BREW /absent HTTP/1.1"), "501 200"},
      {with_line("get / HTTP/1.1"), "501 200"},
      {with_line("G(T / HTTP/1.1"), refused},
      {with_line("OPTIONS / HTTP/1.1"), served},
      {with_line("OPTIONS /absent HTTP/1.1"), "404 200"},
  });
}

TEST_CASE("http: a target has one of four forms") {
  check_statuses({
      {with_target("/?a=%2f&b=/?:@"), served},
      {with_target("/?http://a/absent"), served},
      {with_target("//a/"), "404 200"},
      {with_target("/#part"), refused},
      {with_target("/%"), refused},
      {with_target("/%4"), refused},
      {with_target("/%4g"), refused},
      {with_target("/\\"), refused},
      {with_target("/\xc3\xa9"), refused},
      {with_target("absent"), refused},
      {with_target("http://other/"), served},
      {with_target("HTTP://[::1]:80"), served},
      {with_target("http://a?/absent"), served},
      {with_target("http://a/absent"), "404 200"},
      {with_target("http:///"), refused},
      {with_target("http://:80/"), refused},
      {with_target("http://user@a/"), refused},
      {with_target("http://a/#part"), refused},
      {with_target("https://a/"), "421 closed"},
      {with_target("a:80"), refused},
      {with_line("CONNECT a:80 HTTP/1.1"), "501 closed"},
      {with_line("CONNECT / HTTP/1.1"), refused},
      {with_target("*"), refused},
      {with_line("OPTIONS * HTTP/1.1"), served},
  });
}

TEST_CASE("http: there is one valid Host") {
  check_statuses({
      {"GET / HTTP/1.1\r\n\r\n", refused},
      {"GET / HTTP/1.2\r\n\r\n", refused},
      {"GET http://a/ HTTP/1.1\r\n\r\n", refused},
      {"GET / HTTP/1.0\r\n\r\n", "200 closed"},
      {"GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nHost: a\r\n\r\n", refused},
      {with_fields("host: a"), refused},
      {in_http_1_0("Host: a\r\nHost: b"), refused},
  });
  for (const char* host : {"", "a-b.example:8080", "a:", "127.0.0.1", "80", "[::1]", "[::ffff:1.2.3.4]:80", "%41 \t"}) {
    check_statuses({{with_host(host), served}});
  }
  for (const char* host :
       {"a b", "a, b", "a/b", "u@a", "a:b", "a:1:2", "a:-1", ":80", "::1", "[::1", "[]", "[a]", "[::1]80", "%"}) {
    check_statuses({{with_host(host), refused}});
  }
}

TEST_CASE("http: header fields and trailer fields are well formed") {
  for (const auto place : {with_fields, with_trailer}) {
    check_statuses({
        {place("X:"), served},
        {place("X-1_~:\t a\tb \xff "), served},
        {place("X : y"), refused},
        {place("X\t: y"), refused},
        {place(": y"), refused},
        {place("X"), refused},
        {place("X: y\r\n z"), refused},
        {place("X: y\r\n\tZ: z"), refused},
        {place("X: y\r\n "), refused},
        {place("X: y\rZ: z"), refused},
        {place("X: y\nZ: z"), refused},
        {place("X: y\r"), refused},
        {place("X: \0"s), refused},
        {place("X: \x7f"), refused},
    });
  }
  check_statuses({
      {"GET / HTTP/1.1\r\n Host: a\r\n\r\n", refused},
      {"GET / HTTP/1.1\nHost: a\n\n", refused},
      {"GET / HTTP/1.1\r\nHost: a\r\n\n", refused},
      {with_fields("Transfer-Encoding:\r\n chunked") + "0\r\n\r\n", refused},
  });
  CHECK(answer_to("\x16\x03\x01").starts_with("HTTP/1.1 400 "));  // TLS is refused without a wait for a line's end.
}

TEST_CASE("http: Content-Length is one number") {
  check_statuses({
      {with_fields("Content-Length: 0"), served},
      {with_fields("Content-Length: 003") + "\0\r\n"s, served},
      {with_fields("Content-Length: 33") + with_target("/absent").substr(0, 33), served},
      {with_fields("Content-Length: 1, 1") + "x", served},
      {with_fields("Content-Length: 1\r\nContent-Length: 1") + "x", served},
  });
  for (const char* length :
       {"", "+1", "-1", "0x1", "1.0", "1 1", "1,", "1, 2", "0\r\nContent-Length: 1", "18446744073709551617"}) {
    check_statuses({{with_fields("Content-Length: "s + length) + "x", refused}});
  }
}

TEST_CASE("http: chunked is the only transfer coding") {
  check_statuses({
      {with_coding("chunked"), served},
      {with_coding("CHUNKED"), served},
      {with_coding(", chunked ,"), served},
      {with_coding("gzip, chunked"), "501 closed"},
      {with_coding("gzip;level=1, chunked"), "501 closed"},
      {with_coding("gzip\r\nTransfer-Encoding: chunked"), "501 closed"},
      {with_coding("chunked\r\nContent-Length: 5"), refused},
      {with_coding("gzip\r\nContent-Length: 5"), refused},
      {with_coding("gzip, chunked;x\r\nContent-Length: 5"), refused},
      {with_fields("Content-Length: 5\r\nTransfer-Encoding: chunked") + "0\r\n\r\n", refused},
      {in_http_1_0("Connection: keep-alive\r\nTransfer-Encoding: chunked") + "0\r\n\r\n", refused},
  });
  for (const char* coding :
       {"", "gzip", "identity", "chunked, gzip", "chunked, chunked", "chunked;x=y", "chunked x", "xchunked",
        "\"chunked\"", "chunked\r\nTransfer-Encoding: gzip", "chunked\r\nTransfer-Encoding: chunked"}) {
    check_statuses({{with_coding(coding), refused}});
  }
}

TEST_CASE("http: chunks are well formed") {
  for (const char* line : {"a", "A", "000a", "a;x", "a ; x = y;z", R"(a;x="y;\"z")"}) {
    check_statuses({{with_chunks(line + "\r\n0\r\n\r\n5\r\n\r\n\r\n0\r\n\r\n"s), served}});
  }
  for (const char* size : {"", " 1", "1 ", "+1", "-1", "0x1", "1_0", "g", "10000000000000001"}) {
    check_statuses({{with_chunks(size + "\r\nx\r\n0\r\n\r\n"s), refused}});
  }
  for (const std::string& extension :
       {";"s, ";x="s, ";x y"s, ";x\ny"s, ";x=\"y"s, ";x=\"\n\""s, ";x=\"\r\n\""s, ";x=\"\0\""s}) {
    check_statuses({
        {with_chunks("1" + extension + "\r\nx\r\n0\r\n\r\n"), refused},
        {with_chunks("0" + extension + "\r\n\r\n"), refused},
    });
  }
  check_statuses({
      {with_chunks("000;x=y\r\n\r\n"), served},
      {with_chunks("1\nx\r\n0\r\n\r\n"), refused},
      {with_chunks("1\r\nx\n0\r\n\r\n"), refused},
      {with_chunks("1\r\nxy\r\n0\r\n\r\n"), refused},
      {with_chunks("1\r\nx0\r\n\r\n"), refused},
      {with_chunks("1\r\nx\r\n\r\n0\r\n\r\n"), refused},
      {with_chunks("0\r\n\n"), refused},
      {with_chunks("0\r\n"), refused},
  });
  CHECK_EQ(answer_to(with_chunks("0\r\nX: y\r\n")), "");
}

TEST_CASE("http: trailer fields have no effect") {
  for (const char* field :
       {"Connection: close", "Host: b", "Content-Length: 5", "Transfer-Encoding: gzip", "If-None-Match: *"}) {
    check_statuses({{with_trailer(field), served}});
  }
}

TEST_CASE("http: each part of a request has an exact limit, and its own status") {
  const auto filler = [](std::size_t other_bytes) { return std::string(http_limit - other_bytes, 'x'); };
  check_statuses({
      {with_target("/?" + filler(17)), served},
      {with_target("/?" + filler(16)), "414 closed"},
      {with_line(filler(0) + " / HTTP/1.1"), "501 closed"},
      {with_fields("X: " + filler(16)), served},
      {with_fields("X: " + filler(15)), "431 closed"},
      {"GET /?" + filler(17) + " HTTP/1.1\r\nHost: " + filler(10) + "\r\n\r\n", served},
      {with_fields(times(40, "X: y\r\n") + "X: y"), "431 closed"},
      {with_trailer("X: " + filler(7)), served},
      {with_trailer("X: " + filler(6)), "431 closed"},
      {with_trailer(times(40, "X: y\r\n") + "X: y"), "431 closed"},
      {with_fields("Content-Length: 200") + filler(0), served},
      {with_fields("Content-Length: 201"), "413 closed"},
      {with_chunks(times(http_limit, "1\r\nx\r\n") + "0\r\n\r\n"), served},
      {with_chunks("c8\r\n" + filler(0) + "\r\n1\r\n"), "413 closed"},
      {with_chunks("ffffffffffffffff\r\n"), "413 closed"},
      {with_chunks("1;" + filler(0) + "\r\nx\r\n0\r\n\r\n"), refused},
      {with_chunks(times(4, "1;" + filler(100) + "\r\nx\r\n") + "0\r\n\r\n"), refused},
      {with_chunks(times(http_limit, "0") + "\r\n\r\n"), refused},
  });
}

TEST_CASE("http: the connection persists as the version and all Connection fields say") {
  check_statuses({
      {with_fields("Connection: close"), "200 closed"},
      {with_fields("Connection: x, CLOSE"), "200 closed"},
      {with_fields("Connection: keep-alive\r\nConnection: close"), "200 closed"},
      {with_fields("Connection: closed"), served},
      {with_fields("Proxy-Connection: close"), served},
      {with_fields("Connection: upgrade\r\nUpgrade: h2c"), served},
      {in_http_1_0("Connection: Keep-Alive"), served},
      {in_http_1_0("Connection: keep-alive, close"), "200 closed"},
      {in_http_1_0("Proxy-Connection: keep-alive"), "200 closed"},
  });
}

TEST_CASE("http: 100 goes only to an HTTP/1.1 client that waits to send acceptable content") {
  check_statuses({
      {with_fields("Expect: 100-continue\r\nContent-Length: 2") + "xy", "100 200 200"},
      {with_coding("chunked\r\nExpect: 100-Continue,"), "100 200 200"},
      {with_fields("Expect: 100-continue"), served},
      {with_fields("Expect: 100-continue\r\nContent-Length: 201"), "413 closed"},
      {with_coding("gzip\r\nExpect: 100-continue"), refused},
      {with_fields("Expect: 100-continue\r\nExpect: more"), "417 closed"},
      {in_http_1_0("Expect: 100-continue\r\nContent-Length: 2") + "xy", "200 closed"},
  });
  CHECK_EQ(answer_to(with_fields("Expect: 100-continue\r\nContent-Length: 2")),
           "HTTP/1.1 100 Continue\r\nDate: *\r\n\r\n");
}

TEST_CASE("http: preconditions are evaluated") {
  check_statuses({
      {with_fields("If-Match: *"), served},
      {with_fields("If-Match: \"tag\""), "412 200"},
      {with_fields("If-None-Match: \"tag\""), served},
      {with_fields("If-None-Match: *"), "304 200"},
      {"GET /absent HTTP/1.1\r\nHost: a\r\nIf-Match: \"tag\"\r\n\r\n", "404 200"},
  });
}

TEST_CASE("http: responses have the required fields") {
  CHECK_EQ(
      answer_to(in_http_1_0("Connection: keep-alive")),
      "HTTP/1.1 200 OK\r\nDate: *\r\nConnection: keep-alive\r\nContent-Type: text/plain\r\nContent-Length: 17\r\n\r\n"
      "Hello from rouse\n");
  CHECK_EQ(answer_to(with_fields("Host: b")),
           "HTTP/1.1 400 Bad Request\r\nDate: *\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: "
           "31\r\n\r\n"
           "there must be exactly one Host\n<closed>");
  CHECK_EQ(answer_to(with_line("OPTIONS * HTTP/1.1")),
           "HTTP/1.1 200 OK\r\nDate: *\r\nAllow: GET, HEAD, OPTIONS\r\nContent-Length: 0\r\n\r\n");
  CHECK_EQ(answer_to(with_fields("If-None-Match: *")), "HTTP/1.1 304 Not Modified\r\nDate: *\r\n\r\n");
  CHECK_NE(answer_to(with_line("PUT / HTTP/1.1")).find("\r\nAllow: GET, HEAD, OPTIONS\r\n"), std::string::npos);
}

TEST_CASE("http: HEAD gets what GET would, without the content, even if it is refused") {
  for (const std::string& get :
       {with_target("/"), with_target("/absent"), with_target("/\x01"), with_target(times(http_limit, "/")),
        with_line("GET / HTTP/2.0"), with_host("a b"), with_chunks("x\r\n"), with_trailer("X")}) {
    INFO(get);
    std::string expected = answer_to(get);
    const std::size_t content = expected.find("\r\n\r\n") + 4;
    REQUIRE_GT(expected.rfind('\n'), content);
    expected.erase(content, expected.rfind('\n') + 1 - content);
    CHECK_EQ(answer_to("\r\nHEAD" + get.substr(3)), expected);
  }
}

TEST_CASE("http: a date is an IMF-fixdate") {
  const auto format = [](long seconds) {
    return http::format_date(std::chrono::sys_seconds(std::chrono::seconds(seconds)));
  };
  CHECK_EQ(format(0), "Thu, 01 Jan 1970 00:00:00 GMT");
  CHECK_EQ(format(784'111'777), "Sun, 06 Nov 1994 08:49:37 GMT");
  CHECK_EQ(format(1'709'251'199), "Thu, 29 Feb 2024 23:59:59 GMT");
  CHECK_EQ(format(4'133'980'799), "Fri, 31 Dec 2100 23:59:59 GMT");
}

TEST_CASE("http: the Date follows the clock") {
  const auto now = [] { return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()); };
  for (int round = 0; round < 2; ++round) {
    std::this_thread::sleep_until(now() + std::chrono::seconds(round));
    std::chrono::sys_seconds time = now();
    const std::string answer = transcript({with_target("/")});
    const std::chrono::sys_seconds after = now();
    while (time <= after && answer.find("\r\nDate: " + http::format_date(time) + "\r\n") == std::string::npos) {
      time += std::chrono::seconds(1);
    }
    CHECK_MESSAGE((time <= after), answer);
  }
}

}  // namespace
