#include <arpa/inet.h>
#include <net/if.h>
#include <rapidcheck.h>

#include <cstring>
#include <sstream>

#include <rouse/rouse.hpp>

#include "io/native_address.hpp"
#include "support/loopback.hpp"
#include "support/support.hpp"

namespace rouse::test {

TEST_CASE("an address is printed as it is parsed") {
  for (const std::string text : {"127.0.0.1:80", "0.0.0.0:0", "[::1]:65535", "[2001:db8::7]:443", "[fe80::1%1]:9"}) {
    CHECK(SocketAddress::parse(text)->to_string() == text);
  }
  const SocketAddress address = *SocketAddress::parse("[::1]:80");
  CHECK(address.is_ipv6());
  CHECK(address.ip() == "::1");
  CHECK(address.with_port(81).port() == 81);
  CHECK((std::ostringstream() << address).str() == "[::1]:80");
}

TEST_CASE("a zone may name an interface, and an IPv4 address has none") {
  CHECK(SocketAddress::parse("[fe80::1%lo]:9")->ip() == "fe80::1%" + std::to_string(if_nametoindex("lo")));
  CHECK(SocketAddress::parse("[::ffff:127.0.0.1%1]:80") == SocketAddress::parse("127.0.0.1:80"));
}

#ifndef ROUSE_WITHOUT_RAPIDCHECK
TEST_CASE("every address that the kernel can report parses back from its text") {
  const bool holds = rc::check([](std::uint16_t port) {
    sockaddr_in6 native{AF_INET6, htons(port), 0, {}, *rc::gen::element<std::uint32_t>(0, 1, 77, 0xffff'ffff)};
    // Runs of zeros, IPv4 forms and link-local addresses each have special rules for printing or parsing.
    for (std::uint16_t& group : native.sin6_addr.s6_addr16) {
      group = htons(*rc::gen::oneOf(rc::gen::element<std::uint16_t>(0, 0, 0xffff, 0xfe80, 0xff02),
                                    rc::gen::arbitrary<std::uint16_t>()));
    }
    const int zero_groups = *rc::gen::element(0, 0, 5, 6, 8);
    std::fill_n(native.sin6_addr.s6_addr16, zero_groups, 0);
    if (zero_groups == 5) native.sin6_addr.s6_addr16[5] = 0xffff;

    detail::NativeAddress reported;
    std::memcpy(reported.get(), &native, sizeof native);
    const SocketAddress address = reported.to_portable();
    RC_ASSERT(SocketAddress::parse(address.to_string()).value() == address);
    RC_ASSERT(detail::NativeAddress(address).to_portable() == address);
  });
  CHECK(holds);
}
#endif

TEST_CASE("a bad address gets an error that says what is wrong") {
  const std::vector<std::pair<std::string, Errc>> cases = {
      {"", Errc::no_port},
      {"localhost", Errc::no_port},
      {"localhost:", Errc::no_port},
      {"[::1]", Errc::no_port},
      {"127.0.0.1:65536", Errc::bad_port},
      {"127.0.0.1:-1", Errc::bad_port},
      {"127.0.0.1:http", Errc::bad_port},
      {"127.0.0.1:80 ", Errc::bad_port},
      {"::1:80", Errc::bare_ipv6},
      {"127.0.0.256:80", Errc::bad_host},
      {"127.1:80", Errc::bad_host},
      {"[nonsense]:80", Errc::bad_host},
      {"[127.0.0.1]:80", Errc::bad_host},
      {"[fe80::1%]:80", Errc::bad_host},
      {"[fe80::1%no-such]:80", Errc::bad_host},
      {"[fe80::1%4294967296]:80", Errc::bad_host},
      {"local host:80", Errc::bad_host},
      {"http://localhost:80", Errc::bad_host},
      {std::string("localhost\0x:80", 14), Errc::bad_host},
      {std::string(300, 'a') + ":80", Errc::bad_host},
  };
  for (const auto& example : cases) {
    CAPTURE(example.first);
    CHECK(TcpListener::bind(example.first).error() == example.second);
    CHECK(block_on(resolve(example.first)).error() == example.second);
    CHECK(block_on(TcpStream::connect(example.first)).error() == example.second);
  }
  CHECK(SocketAddress::parse("localhost:80").error() == Errc::not_numeric);
}

TEST_CASE("a name is resolved, with or without a runtime") {
  const SocketAddress expected = *SocketAddress::parse("127.0.0.1:80");
  CHECK(std::ranges::count(*block_on(resolve("localhost:80")), expected) == 1);
  CHECK(std::ranges::count(*Runtime({.workers = 1}).block_on(resolve("localhost:80")), expected) == 1);
}

TEST_CASE("connect tries each address of an endpoint") {
  Runtime runtime({.workers = 1});
  for (const std::string host : {"127.0.0.1", "[::1]"}) {
    if (host == "[::1]" && !has_ipv6()) continue;
    const TcpListener listener = *TcpListener::bind(host + ":0");
    const std::string port = std::to_string(listener.local_address().port());
    CHECK(runtime.block_on(TcpStream::connect(":" + port))->peer_address() == listener.local_address());
    if (host == "127.0.0.1") CHECK(runtime.block_on(TcpStream::connect("localhost:" + port)).has_value());
  }
}

TEST_CASE("a listener without a host takes IPv4 connections, and reports them as such") {
  Runtime runtime({.workers = 1});
  const TcpListener listener = *TcpListener::bind(":0");
  const std::string where = "127.0.0.1:" + std::to_string(listener.local_address().port());
  const TcpStream client = *runtime.block_on(TcpStream::connect(where));
  CHECK(runtime.block_on(listener.accept())->peer_address() == client.local_address());
}

}  // namespace rouse::test
