// Reads, writes, wakes and cancellation, polled by hand.
#include "fixtures.hpp"

namespace rouse::test {
namespace {

static_assert(TlsTransport<TlsStream<TcpStream>> && std::movable<TlsStream<TcpStream&>>);

struct Established : TlsWorld {
  Established() { pair.converse(); }

  TlsPair pair{server, client};
  std::array<char, 100> buffer{};
  Poller reader;
  Poller writer;
};

TEST_CASE_FIXTURE(TlsWorld, "tls: shutdown does not wait for the peer, and leaves the other direction open") {
  in_each_version([&](auto limit) {
    const TlsPair pair(limit(server), client);
    CHECK(at_once(pair.client.write_all("last")));
    CHECK(at_once(pair.client.shutdown()));
    CHECK(at_once(pair.client.shutdown()));
    CHECK(pair.to_server.has_ended);
    CHECK((at_once(pair.client.write("more")).error() == std::errc::broken_pipe));
    CHECK(read_available(pair.server) == "last");
    CHECK(read_now(pair.server).value() == 0);
    CHECK(read_now(pair.server).value() == 0);
    CHECK(at_once(pair.server.write_all("reply")));
    CHECK(at_once(pair.server.shutdown()));
    CHECK(read_available(pair.client) == "reply");
    CHECK(read_now(pair.client).value() == 0);
  });
}

TEST_CASE_FIXTURE(Established, "tls: an end without close_notify comes after the data, and is an error each time") {
  CHECK(at_once(pair.client.write_all("whole")));
  SUBCASE("between records") {}
  SUBCASE("inside a record") {
    CHECK(at_once(pair.client.write_all("cut")));
    pair.to_server.unread.pop_back();
  }
  pair.to_server.has_ended = true;
  CHECK(read_available(pair.server) == "whole");
  check_error(read_now(pair.server).error(), TlsErrc::truncated, "close_notify");
  check_error(at_once(pair.server.read_exact(buffer)).error(), TlsErrc::truncated, "close_notify");
}

TEST_CASE_FIXTURE(Established, "tls: a damaged record ends both directions, and the peer is told") {
  CHECK(at_once(pair.client.write_all("good")));
  CHECK(at_once(pair.client.write_all("bad")));
  pair.to_server.unread.back() ^= 1;
  CHECK(read_available(pair.server) == "good");
  check_error(read_now(pair.server).error(), TlsErrc::protocol, "bad record mac");
  check_error(at_once(pair.server.write("a")).error(), TlsErrc::protocol, "bad record mac");
  check_error(at_once(pair.server.shutdown()).error(), TlsErrc::protocol, "bad record mac");
  CHECK(tls_alert(read_now(pair.client).error()) == SSL_AD_BAD_RECORD_MAC);
}

TEST_CASE_FIXTURE(Established, "tls: the inner stream's errors and exceptions pass through") {
  CHECK(at_once(pair.server.write_all("still there")));
  pair.to_server.write_error = std::make_error_code(std::errc::connection_reset);
  CHECK((at_once(pair.client.write_all("a")).error() == std::errc::connection_reset));
  CHECK((at_once(pair.client.flush()).error() == std::errc::connection_reset));
  pair.to_client.throws = true;
  CHECK_THROWS_WITH(static_cast<void>(read_now(pair.client)), "the wire throws");
  pair.to_client.throws = false;
  CHECK(read_available(pair.client) == "still there");
}

TEST_CASE_FIXTURE(Established, "tls: another library's stale error does not fail a read") {
  CHECK(at_once(pair.client.write_all("text")));
  pair.to_server.readable = 8;
  ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
  CHECK(read_available(pair.server) == "");
  pair.to_server.readable = SIZE_MAX;
  CHECK(read_available(pair.server) == "text");
}

TEST_CASE_FIXTURE(Established, "tls: a read that is cancelled after any byte loses none") {
  const std::string text = numbered_text(300);
  CHECK(at_once(pair.client.write_all(text.substr(0, 100))));
  CHECK(at_once(pair.client.write_all(text.substr(100))));
  std::string received;
  while (!pair.to_server.unread.empty()) {
    pair.to_server.readable = 1;
    received += read_available(pair.server);
  }
  CHECK(received == text);
}

TEST_CASE_FIXTURE(Established, "tls: a cancelled write has written what its drain says, and nothing else") {
  const std::string first = numbered_text(100'000);
  pair.to_server.capacity = 1000;
  auto encrypted = pair.client.write(first);
  CHECK(writer.poll(encrypted).is_pending());
  const std::size_t count = writer.drain(encrypted).take()->value();

  auto held_up = pair.client.write("never sent");
  CHECK(writer.poll(held_up).is_pending());
  CHECK(writer.cancel(held_up));
  auto unpolled = pair.client.write("never sent");
  CHECK(writer.cancel(unpolled));

  pair.to_server.set_capacity(SIZE_MAX);
  CHECK(at_once(pair.client.write("second")).value() == 6);
  CHECK(read_available(pair.server) == first.substr(0, count) + "second");
}

TEST_CASE_FIXTURE(Established, "tls: a dropped write_all has written a first part, from a buffer that is gone") {
  constexpr std::size_t size = 300'000;
  pair.to_server.capacity = 100'000;
  {
    const std::string text = numbered_text(size);
    auto writing = pair.client.write_all(text);
    CHECK(writer.poll(writing).is_pending());
  }
  pair.to_server.set_capacity(SIZE_MAX);
  CHECK(at_once(pair.client.write_all("!")));
  const std::string received = read_available(pair.server);
  CHECK(received.size() <= 100'000 + 65'536);
  CHECK(received == numbered_text(size).substr(0, received.size() - 1) + '!');
}

TEST_CASE_FIXTURE(Established, "tls: a cancelled shutdown can be repeated") {
  pair.to_server.capacity = 3;
  auto closing = pair.client.shutdown();
  CHECK(writer.poll(closing).is_pending());
  CHECK(writer.cancel(closing));
  CHECK(!pair.to_server.has_ended);
  pair.to_server.set_capacity(SIZE_MAX);
  CHECK(at_once(pair.client.shutdown()));
  CHECK(read_now(pair.server).value() == 0);
}

TEST_CASE_FIXTURE(Established, "tls: a read that sends does not take the writer's wake") {
  pair.to_server.capacity = 10;
  auto writing = pair.client.write_all("longer than the wire");
  auto reading = pair.client.read(buffer);
  CHECK(writer.poll(writing).is_pending());
  CHECK(reader.poll(reading).is_pending());
  SUBCASE("the inner stream wakes") { pair.to_server.set_capacity(SIZE_MAX); }
  SUBCASE("the read finishes the send first") {
    pair.to_server.capacity = SIZE_MAX;
    CHECK(reader.poll(reading).is_pending());
  }
  CHECK(writer.wakes() == 1);
  CHECK(writer.poll(writing).take());
  CHECK(read_available(pair.server) == "longer than the wire");
}

TEST_CASE_FIXTURE(Established, "tls: a read that fails wakes a blocked writer") {
  pair.to_server.capacity = 0;
  auto writing = pair.client.write_all("a");
  CHECK(writer.poll(writing).is_pending());
  pair.to_client.unread = "this is no record";
  CHECK((read_now(pair.client).error() == TlsErrc::protocol));
  CHECK(writer.wakes() == 1);
  CHECK((writer.poll(writing).take().error() == TlsErrc::protocol));
}

TEST_CASE_FIXTURE(Established, "tls: a waiting read sends what poll_write has left behind") {
  pair.to_server.capacity = 10;
  auto reading = pair.client.read(buffer);
  SUBCASE("the read came first") { CHECK(reader.poll(reading).is_pending()); }
  CHECK(at_once(write_all(pair.client, "longer than the wire")));
  SUBCASE("the read came second") { CHECK(reader.poll(reading).is_pending()); }
  pair.to_server.set_capacity(SIZE_MAX);
  CHECK(reader.wakes() == 1);
  CHECK(reader.poll(reading).is_pending());
  CHECK(read_available(pair.server) == "longer than the wire");
}

TEST_CASE_FIXTURE(Established, "tls: key updates from a peer that never reads fill a bounded buffer") {
  constexpr std::size_t updates = 7000;  // each reply has 27 bytes
  pair.to_client.capacity = 0;
  for (std::size_t sent = 0; sent < updates; ++sent) {
    REQUIRE(SSL_key_update(pair.client.native_handle(), SSL_KEY_UPDATE_REQUESTED) == 1);
    REQUIRE(at_once(pair.client.write_all("x")));
  }
  const std::string early = read_available(pair.server);
  pair.to_client.set_capacity(SIZE_MAX);
  CHECK(at_once(pair.server.write_all("y")));
  CHECK(pair.to_client.unread.size() < 150'000);
  CHECK(early + read_available(pair.server) == std::string(updates, 'x'));
  CHECK(read_available(pair.client) == "y");
}

TEST_CASE_FIXTURE(Established, "tls: reads wait once they have made too much output") {
  // Each read makes a record of 4 kB here.
  SSL_set_block_padding(pair.server.native_handle(), 4096);
  CHECK(at_once(pair.client.write_all(std::string(100, 'x'))));
  pair.to_client.capacity = 0;
  auto reading = pair.server.read(std::span(buffer).first(1));
  int reads = 0;
  do {
    SSL_key_update(pair.server.native_handle(), SSL_KEY_UPDATE_NOT_REQUESTED);
  } while (reader.poll(reading).is_ready() && ++reads < 100);
  CHECK(reads == 32);
  pair.to_client.capacity = SIZE_MAX;
  CHECK(at_once(pair.server.flush()));
  CHECK(reader.wakes() == 1);
  CHECK(read_available(pair.server).size() == 100 - 32);
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a write waits for the rest of a ticket, without taking the reader's wake") {
  // The ticket holds the client's certificate, so it needs several of these small records.
  const TlsContext asking = server_with(certificate, {.trusted = authority.file()});
  SSL_CTX_set_max_send_fragment(asking.native_handle(), 512);
  TlsPair pair(asking, client_with(authority.issue()));
  CHECK(at_once(pair.server.write_all("hello")));
  pair.to_client.readable = 540;
  std::array<char, 10> buffer{};
  Poller reader;
  Poller writer;
  auto reading = pair.client.read(buffer);
  auto writing = pair.client.write_all("request");
  CHECK(reader.poll(reading).is_pending());
  REQUIRE(writer.poll(writing).is_pending());
  SUBCASE("the writer polled last") {}
  SUBCASE("the reader polled last") { CHECK(reader.poll(reading).is_pending()); }
  pair.to_client.set_readable(SIZE_MAX);
  CHECK(reader.wakes() == 1);
  CHECK(writer.wakes() == 1);
  CHECK(writer.poll(writing).take());
  CHECK(reader.poll(reading).take().value() == 5);
  CHECK(read_available(pair.server) == "request");
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a server that has not written leaves its client nothing to read") {
  const TlsPair pair(server, client);
  CHECK(at_once(pair.client.write_all("upload")));
  CHECK(read_available(pair.server) == "upload");
  CHECK(pair.to_client.unread.empty());
}

TEST_CASE_FIXTURE(Established, "tls: small pieces share a record") {
  const std::string large = numbered_text(70'000);
  const std::array<Bytes, 4> pieces{"head", "", "er", large};
  CHECK(at_once(pair.client.write_all_vectored(std::span(pieces).first(3))));
  CHECK(pair.to_server.unread.size() == 6 + 22);
  CHECK(at_once(pair.client.write_all_vectored(pieces)));
  CHECK(at_once(pair.client.write("")).value() == 0);
  CHECK(read_available(pair.server) == "headerheader" + large);
}

TEST_CASE_FIXTURE(Established, "tls: a waiting future survives a move of its stream, and describes itself") {
  auto reading = pair.client.read(buffer);
  CHECK(reader.poll(reading).is_pending());
  CHECK(Description(reading).entries == Strings{"a TLS stream, to read"});
  const TlsStream<WireEnd> moved = std::move(pair.client);
  CHECK(moved.stream().in == &pair.to_client);
  CHECK(at_once(pair.server.write_all("abc")));
  CHECK(reader.poll(reading).take().value() == 3);
}

TEST_CASE_FIXTURE(Established, "tls: a future that outlives its stream is woken, and fails") {
  pair.to_server.capacity = 0;
  auto reading = pair.client.read(buffer);
  auto writing = pair.client.write_all("a");
  auto unpolled = pair.client.shutdown();
  CHECK(reader.poll(reading).is_pending());
  CHECK(writer.poll(writing).is_pending());
  SUBCASE("destroyed") { const TlsStream<WireEnd> last = std::move(pair.client); }
  SUBCASE("assigned to") { pair.client = {}; }
  CHECK(reader.wakes() == 1);
  CHECK(writer.wakes() == 1);
  CHECK((reader.poll(reading).take().error() == Errc::closed));
  CHECK((writer.poll(writing).take().error() == Errc::closed));
  CHECK((writer.poll(unpolled).take().error() == Errc::closed));
}

TEST_CASE_FIXTURE(Established, "tls: a second reader or writer makes the first throw, instead of hanging") {
  pair.to_server.capacity = 0;
  const auto overlap = [&](auto first, auto second, const char* text) {
    Poller earlier;
    Poller later;
    CHECK(earlier.poll(first).is_pending());
    CHECK(later.poll(second).is_pending());
    CHECK(earlier.wakes() == 1);
    CHECK_MISUSE(static_cast<void>(earlier.poll(first)), text);
    CHECK(later.poll(second).is_pending());
    CHECK(later.wakes() == 0);
  };
  overlap(pair.client.read(buffer), pair.client.read(buffer), "two calls read");
  overlap(pair.client.read_exact(buffer), read_some(pair.client, buffer), "two calls read");
  overlap(pair.client.write_all("a"), pair.client.write("b"), "two calls write");
  overlap(pair.client.flush(), pair.client.shutdown(), "two calls write");
}

TEST_CASE_FIXTURE(Established, "tls: two readers that poll the stream itself do not wake each other") {
  auto first = read_some(pair.client, buffer);
  auto second = read_some(pair.client, buffer);
  Poller later;
  CHECK(reader.poll(first).is_pending());
  CHECK(later.poll(second).is_pending());
  CHECK(reader.wakes() == 0);
}

}  // namespace
}  // namespace rouse::test
