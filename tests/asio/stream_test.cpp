#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/buffered_read_stream.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "asio/support.hpp"

namespace rouse::test {
namespace {

using SocketStream = AsioStream<TcpStream>;
using TransferHandler = std::function<void(AsioError, std::size_t)>;

/// A stream that is only what the concepts ask for, and that the test feeds and blocks by hand.
struct Scripted {
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) {
    waker = cx.waker();
    if (failure) return failure;
    if (input.empty()) return pending;
    const std::size_t count = input.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    input.erase(0, count);
    return count;
  }
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) {
    waker = cx.waker();
    if (is_full) return pending;
    writes.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return bytes.size();
  }
  Poll<Result<void>> poll_flush(Context&) { return Result<void>(); }
  Poll<Result<void>> poll_shutdown(Context&) { return Result<void>(); }

  void feed(const char* text) {
    input += text;
    waker.wake();
  }

  std::string input;
  std::error_code failure;
  Strings writes;
  bool is_full = false;
  Waker waker;
};

struct ScriptedStream {
  auto read() { return stream.async_read_some(net::buffer(bytes), asio_token); }

  Scripted script;
  AsioStream<Scripted&> stream{script};
  std::array<char, 8> bytes{};
  Poller poller;
};

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: the awaiting poll does the work, with no runtime and no needless wake") {
  auto reading = read();
  CHECK(poller.poll(reading).is_pending());
  CHECK(poller.wakes() == 0);
  script.feed("abc");
  CHECK(*poller.poll(reading).take() == 3);
  CHECK(poller.wakes() == 1);
  CHECK(poller.clones() == 0);
}

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: a cancelled read has read nothing") {
  auto reading = read();
  SUBCASE("unpolled") {}
  SUBCASE("waiting") { CHECK(poller.poll(reading).is_pending()); }
  SUBCASE("woken but not polled") {
    CHECK(poller.poll(reading).is_pending());
    script.waker.wake();
  }
  script.input = "abc";
  CHECK(poller.cancel(reading));
  CHECK(*block_on(read()) == 3);
}

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: a read that another future's poll has finished is handed on") {
  auto reading = read();
  CHECK(poller.poll(reading).is_pending());
  script.feed("abc");
  CHECK(*block_on(stream.async_write_some(net::buffer("x", 1), asio_token)) == 1);
  CHECK(**poller.drain(reading).take() == 3);
}

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: a read that is destroyed without a drain lets go of its buffer") {
  {
    auto reading = read();
    CHECK(poller.poll(reading).is_pending());
  }
  script.feed("abc");
  CHECK(*block_on(read()) == 3);
}

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: closing or destroying it aborts its operations") {
  auto reading = read();
  CHECK(poller.poll(reading).is_pending());
  SUBCASE("closed") { stream.close(); }
  SUBCASE("destroyed") {
    {
      const AsioStream taken(std::move(stream));
    }
    CHECK_MISUSE(static_cast<void>(read()), "moved from");
  }
  SUBCASE("assigned to") { stream = AsioStream(script); }
  CHECK(poller.wakes() == 1);
  CHECK(poller.poll(reading).take().error() == std::errc::operation_canceled);
}

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: a sequence of buffers takes one call") {
  using Pieces = std::vector<net::const_buffer>;
  const auto write = [&](const Pieces& pieces) { return *block_on(stream.async_write_some(pieces, asio_token)); };
  const std::string large = numbered_text(100'000);
  CHECK(write({}) == 0);
  CHECK(write({{}, {"ab", 2}, {}, {"cd", 2}}) == 4);
  CHECK(write({{"ab", 2}, net::buffer(large)}) == 65'536);
  CHECK(write({{}, net::buffer(large), {"ab", 2}}) == large.size());
  CHECK(script.writes == Strings{"abcd", "ab" + large.substr(0, 65'534), large});

  std::string text = "......";
  const std::array<net::mutable_buffer, 3> room{{{}, {&text[4], 2}, {text.data(), 3}}};
  script.feed("abcd");
  CHECK(*block_on(stream.async_read_some(room, asio_token)) == 4);
  CHECK(text == "cd..ab");
  CHECK(*block_on(stream.async_read_some(net::mutable_buffer(), asio_token)) == 0);
}

TEST_CASE_FIXTURE(ScriptedStream,
                  "AsioStream: a write flushes a buffered stream, and a cancelled flush loses nothing") {
  AsioStream buffered{BufferedWriter(script)};
  script.is_full = true;
  auto writing = buffered.async_write_some(net::buffer("ab", 2), asio_token);
  CHECK(poller.poll(writing).is_pending());
  CHECK(**poller.drain(writing).take() == 2);
  script.is_full = false;
  CHECK(*block_on(buffered.async_write_some(net::buffer("cd", 2), asio_token)) == 2);
  CHECK(script.writes == Strings{"abcd"});
}

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: a write that is closed during its flush is aborted") {
  AsioStream buffered{BufferedWriter(script)};
  script.is_full = true;
  auto writing = buffered.async_write_some(net::buffer("ab", 2), asio_token);
  CHECK(poller.poll(writing).is_pending());
  buffered.close();
  CHECK(poller.poll(writing).take().error() == std::errc::operation_canceled);
}

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: Asio's layers can wrap it") {
  net::buffered_read_stream<AsioStream<Scripted&>&> layer(stream);
  script.feed("abc");
  CHECK(*block_on(layer.async_fill(asio_token)) == 3);
}

TEST_CASE("AsioStream: a shield protects a read under as_tuple, and one in a coroutine on the stream's executor") {
  LocalRuntime local;
  Scripted script;
  AsioStream<Scripted&> stream(script);
  std::array<char, 8> bytes{};
  std::size_t count = 0;
  const auto coroutine = [&]() -> net::awaitable<void> {
    count += co_await stream.async_read_some(net::buffer(bytes), net::use_awaitable);
  };
  const auto read_twice = [&]() -> Task<> {
    const auto tuple = co_await stream.async_read_some(net::buffer(bytes), net::as_tuple(asio_token));
    count += std::get<1>(*tuple);
    const net::any_io_executor erased = stream.get_executor();
    (co_await net::co_spawn(erased, coroutine, asio_token)).value();
  };
  auto shielded = local.spawn(shield(read_twice()));
  local.run_ready(1h);
  CHECK_FALSE(local.shutdown(0s));
  for (const char* text : {"ab", "cde"}) {
    local.run_ready(1h);
    script.feed(text);
  }
  local.run_ready(1h);
  CHECK(shielded.is_finished());
  CHECK(count == 5);
}

TEST_CASE_FIXTURE(ScriptedStream, "AsioStream: errors are Asio's own for a callback, and come back as they were") {
  script.failure = Errc::too_long;
  CHECK(block_on(read()).error() == Errc::too_long);

  AsioError seen;
  const TransferHandler note = [&](AsioError error, std::size_t) { seen = error; };
  CHECK_MISUSE(stream.async_read_some(net::buffer(bytes), note), "no runtime");
  script.failure = std::error_code(ECONNRESET, std::system_category());
  Runtime runtime({.workers = 1});
  runtime.spawn([&]() -> Task<> {
    stream.async_read_some(net::buffer(bytes), note);
    CHECK_FALSE(seen);
    co_return;
  });
  runtime.shutdown(1h);
  CHECK(seen == net::error::connection_reset);
}

Task<> send_text(SocketStream& stream, const std::string& text) {
  const Result<std::size_t> count = co_await net::async_write(stream, net::buffer(text), asio_token);
  CHECK(*count == text.size());
}

Task<> expect_text(SocketStream& stream, const std::string& text) {
  std::string received(text.size(), '\0');
  const Result<std::size_t> count = co_await net::async_read(stream, net::buffer(received), asio_token);
  CHECK(*count == text.size());
  CHECK((received == text));
}

TEST_CASE("AsioStream: one task reads while another writes, and so do joined futures") {
  on_runtimes_and_simulated([]() -> Task<> {
    Connection ends = co_await connect_pair();
    AsioStream client(std::move(ends.client));
    AsioStream server(std::move(ends.server));
    const std::string text = numbered_text(simulation_seed() ? 20'000 : 8'000'000);
    co_await join(spawn(send_text(client, text)), spawn(expect_text(client, text)), send_text(server, text),
                  expect_text(server, text));
    client.close();
    std::array<char, 1> byte{};
    const Result<std::size_t> end = co_await server.async_read_some(net::buffer(byte), asio_token);
    CHECK(end.error() == AsioError(net::error::eof));
  });
}

net::awaitable<int> echo_once(SocketStream& stream) {
  std::array<char, 5> bytes{};
  co_await net::async_read(stream, net::buffer(bytes), net::use_awaitable);
  co_return co_await stream.async_write_some(net::buffer(bytes), net::use_awaitable);
}

TEST_CASE("AsioStream: works under use_awaitable, on its own executor and on another") {
  on_runtimes_and_simulated([]() -> Task<> {
    Connection ends = co_await connect_pair();
    AsioStream server(std::move(ends.server));
    const std::array<net::any_io_executor, 2> executors{server.get_executor(), AsioExecutor(current_spawner())};
    for (const net::any_io_executor& executor : executors) {
      const Result<int> idle = co_await timeout(1ms, net::co_spawn(executor, echo_once(server), asio_token));
      CHECK(idle.error() == Errc::elapsed);
      (co_await ends.client.write_all("hello")).value();
      const Result<int> count = co_await net::co_spawn(executor, echo_once(server), asio_token);
      std::string echo(static_cast<std::size_t>(*count), '\0');
      (co_await ends.client.read_exact(echo)).value();
      CHECK(std::string_view("hello").starts_with(echo));
    }
  });
}

TEST_CASE("AsioStream: a callback's read is cancelled through its slot, and outlives the future that drove it") {
  on_runtimes_and_simulated([]() -> Task<> {
    Connection ends = co_await connect_pair();
    AsioStream server(std::move(ends.server));
    std::array<char, 1> byte{};
    auto [results, completions] = channel<AsioError>(2);
    const TransferHandler note = [sender = results](AsioError error, std::size_t) { CHECK(sender.try_send(error)); };

    net::cancellation_signal signal;
    server.async_read_some(net::buffer(byte), net::bind_cancellation_slot(signal.slot(), note));
    signal.emit(net::cancellation_type::total);
    const AsioError cancelled = *co_await completions.recv();
    CHECK(cancelled == net::error::operation_aborted);

    server.async_read_some(net::buffer(byte), note);
    const std::string text = "x";
    co_await send_text(server, text);
    (co_await ends.client.write_all("y")).value();
    const AsioError error = *co_await completions.recv();
    CHECK_FALSE(error);
    CHECK(byte[0] == 'y');
  });
}

TEST_CASE("AsioStream: a shutdown aborts reads, reports exceptions, and ends a callback that retries for ever") {
  Unhandled unhandled;
  std::optional<SocketStream> stream;
  TcpStream peer;
  std::array<char, 1> byte{};
  std::size_t aborts = 0;
  const TransferHandler retry = [&](AsioError error, std::size_t) {
    aborts += error == net::error::operation_aborted ? 1 : 0;
    stream->async_read_some(net::buffer(byte), retry);
    if (aborts == 1) throw std::runtime_error("boom");
  };
  {
    Runtime runtime({.workers = 2, .on_unhandled_exception = unhandled.handler()});
    runtime.block_on([&]() -> Task<> {
      Connection ends = co_await connect_pair();
      peer = std::move(ends.client);
      stream.emplace(std::move(ends.server));
    });
    stream->async_read_some(net::buffer(byte), retry);
  }
  CHECK(aborts == detail::HandlerRuntime::most_handlers_at_shutdown);
  CHECK(unhandled.messages() == Strings{"boom"});
}

TEST_CASE("AsioStream: a shutdown cancels a task's read, but not one in a shield") {
  Runtime runtime({.workers = 2});
  Connection ends = runtime.block_on(connect_pair());
  AsioStream client(std::move(ends.client));
  AsioStream server(std::move(ends.server));
  const std::string text = "hello";
  const std::array<Gate, 2> started;
  auto plain = runtime.spawn(join(expect_text(client, text), started[0].wait()));
  auto shielded = runtime.spawn(join(shield(expect_text(server, text)), started[1].wait()));
  for (const Gate& gate : started) gate.block_until_polled();
  CHECK_FALSE(runtime.shutdown(0s));
  CHECK_THROWS_AS(block_on(std::move(plain)), Cancelled);
  CHECK_FALSE(shielded.is_finished());
  block_on(send_text(client, text));
  CHECK_THROWS_AS(block_on(std::move(shielded)), Cancelled);
}

TEST_CASE("AsioStream: a stream that is always ready lets the other tasks run") {
  Runtime({.workers = 1}).block_on([]() -> Task<> {
    Scripted script;
    AsioStream stream(script);
    const JoinHandle<> other = spawn([]() -> Task<> { co_return; });
    while (!other.is_finished()) (co_await stream.async_write_some(net::buffer("x", 1), asio_token)).value();
    CHECK(script.writes.size() <= 1000);
  });
}

}  // namespace
}  // namespace rouse::test
