#include <boost/asio/as_tuple.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "asio/support.hpp"

namespace rouse::test {
namespace {

using LocalSocket = net::local::stream_protocol::socket;

/// An operation with no executor, whose handler is called with `values`.
template <class... Values>
auto completing_with(Values... values) {
  const auto initiate = [](auto handler, Values... args) { handler(std::move(args)...); };
  return net::async_initiate<const AsioToken<>&, void(Values...)>(initiate, asio_token, std::move(values)...);
}

/// Runs what is ready in a context that no thread runs.
void run_ready(net::io_context& context) {
  context.poll();
  context.restart();
}

/// Two of Asio's own sockets, in a context that the test runs by hand.
struct SocketsByHand {
  SocketsByHand() { net::local::connect_pair(reader, writer); }
  auto read() { return reader.async_read_some(net::buffer(bytes), asio_token); }

  net::io_context context;
  LocalSocket reader{context};
  LocalSocket writer{context};
  std::array<char, 8> bytes{};
  Poller poller;
};

net::awaitable<int> wait_then_give(std::chrono::milliseconds delay, int value) {
  net::steady_timer timer(co_await net::this_coro::executor, delay);
  co_await timer.async_wait(net::use_awaitable);
  if (value < 0) throw std::runtime_error("negative");
  co_return value;
}

net::awaitable<int> spin_until_cancelled(std::atomic<bool>& has_begun) {
  for (const net::any_io_executor executor = co_await net::this_coro::executor;; has_begun = true) {
    co_await net::post(executor, net::use_awaitable);
  }
}

TEST_CASE("asio_token: each kind of signature gives its Result") {
  const AsioError eof = net::error::eof;
  CHECK(block_on(completing_with()) == Result<void>());
  CHECK(block_on(completing_with(7)) == Result<int>(7));
  CHECK(block_on(completing_with(AsioError())) == Result<void>());
  CHECK(block_on(completing_with(eof)).error() == eof);
  CHECK(block_on(completing_with(eof, 7)).error() == eof);
  CHECK(**block_on(completing_with(AsioError(), std::make_unique<int>(7))) == 7);
  CHECK(*block_on(completing_with(AsioError(), 7, 'x')) == std::tuple(7, 'x'));
  CHECK(*block_on(completing_with(7, eof)) == std::tuple(7, eof));
  CHECK(block_on(completing_with(AsioError(net::error::timed_out))).error() == std::errc::timed_out);
  CHECK(block_on(completing_with(make_error_code(Errc::full))).error() == Errc::full);
  CHECK(block_on(completing_with(std::exception_ptr())) == Result<void>());
  CHECK_THROWS_WITH(static_cast<void>(block_on(completing_with(std::make_exception_ptr(std::runtime_error("boom"))))),
                    "boom");
}

TEST_CASE("asio_token: an initiation that throws, or drops its handler, ends the future") {
  const auto initiate = [](auto, bool throws) {
    if (throws) throw std::runtime_error("no start");
  };
  const auto operation = [&](bool throws) {
    return net::async_initiate<const AsioToken<>&, void()>(initiate, asio_token, throws);
  };
  CHECK(block_on(operation(false)).error() == Errc::closed);
  CHECK_THROWS_WITH(static_cast<void>(block_on(operation(true))), "no start");
}

TEST_CASE_FIXTURE(SocketsByHand, "asio_token: the operation starts after the first poll, on its own executor") {
  writer.send(net::buffer("abc", 3));
  auto reading = read();
  CHECK(context.poll() == 0);
  context.restart();
  CHECK(poller.poll(reading).is_pending());
  CHECK(Description(reading).entries == Strings{"an Asio operation"});
  CHECK(reader.available() == 3);
  run_ready(context);
  CHECK(poller.wakes() == 1);
  CHECK(*poller.poll(reading).take() == 3);
  CHECK_MISUSE(static_cast<void>(poller.poll(reading)), "polled again");
}

TEST_CASE_FIXTURE(SocketsByHand, "asio_token: cancelled at every point") {
  auto reading = read();
  SUBCASE("unpolled") { CHECK(poller.cancel(reading)); }
  SUBCASE("before the executor has started it") {
    writer.send(net::buffer("abc", 3));
    CHECK(poller.poll(reading).is_pending());
    CHECK(poller.cancel(reading));
    run_ready(context);
    CHECK(reader.available() == 3);
  }
  SUBCASE("waiting") {
    CHECK(poller.poll(reading).is_pending());
    run_ready(context);
    CHECK(poller.drain(reading).is_pending());
    run_ready(context);
    CHECK(poller.cancel(reading));
  }
  SUBCASE("woken but not polled") {
    CHECK(poller.poll(reading).is_pending());
    run_ready(context);
    writer.send(net::buffer("abc", 3));
    run_ready(context);
    CHECK(**poller.drain(reading).take() == 3);
  }
  SUBCASE("finishing during the drain") {
    writer.send(net::buffer("abc", 3));
    CHECK(poller.poll(reading).is_pending());
    while (reader.available() > 0) context.poll_one();
    CHECK(poller.drain(reading).is_pending());
    run_ready(context);
    CHECK(**poller.drain(reading).take() == 3);
  }
}

/// An operation that counts its cancellation signals, and ends only when the test calls `complete`.
struct IgnoresSignals {
  template <class Token>
  auto start(const Token& token) {
    const auto initiate = [this](auto handler) {
      net::cancellation_slot slot = handler.get_cancellation_slot();
      complete = [own = std::make_shared<decltype(handler)>(std::move(handler))] {
        (*own)(AsioError(net::error::operation_aborted));
      };
      slot.assign([this](net::cancellation_type) { on_signal(++signals); });
    };
    return net::async_initiate<const Token&, void(AsioError)>(initiate, token);
  }

  int signals = 0;
  std::function<void(int)> on_signal;
  std::function<void()> complete;
};

TEST_CASE_FIXTURE(IgnoresSignals, "asio_token: a signal that the operation missed is repeated") {
  on_signal = [&](int count) {
    if (count == 3) complete();
  };
  auto timed = timeout(1s, start(asio_token));
  CHECK(simulate(1, std::move(timed)).error() == Errc::elapsed);
  CHECK(signals == 3);
}

TEST_CASE("asio_token: a context that stops or dies gives an error") {
  auto context = std::make_unique<net::io_context>();
  auto timer = std::make_unique<net::steady_timer>(*context, 1h);
  auto waiting = timer->async_wait(asio_token);
  Poller poller;
  SUBCASE("stopped before the first poll") { context->stop(); }
  SUBCASE("destroyed with the handler unrun") {
    CHECK(poller.poll(waiting).is_pending());
    SUBCASE("before the start") {}
    SUBCASE("after the start") { run_ready(*context); }
    context->stop();
    timer.reset();
    context.reset();
    CHECK(poller.wakes() == 1);
  }
  CHECK(poller.poll(waiting).take().error() == Errc::closed);
}

TEST_CASE("asio_token: a drain ends when a stopped context is destroyed") {
  auto context = std::make_unique<net::io_context>();
  auto waiting = net::co_spawn(*context, wait_then_give(1h, 1), asio_token);
  Poller poller;
  CHECK(poller.poll(waiting).is_pending());
  run_ready(*context);
  context->stop();
  CHECK(poller.drain(waiting).is_pending());
  context.reset();
  CHECK(poller.cancel(waiting));
}

TEST_CASE_FIXTURE(SocketsByHand, "asio_token: as_tuple keeps the count beside the error, and on() names the executor") {
  writer.close();
  auto reading = reader.async_read_some(net::buffer(bytes), net::as_tuple(asio_token.on(reader.get_executor())));
  CHECK(poller.poll(reading).is_pending());
  run_ready(context);
  CHECK(*poller.poll(reading).take() == std::tuple(AsioError(net::error::eof), 0));
}

Task<> read_under_timeouts(net::any_io_executor executor) {
  LocalSocket reader(executor);
  LocalSocket writer(executor);
  net::local::connect_pair(reader, writer);
  const std::string sent = numbered_text(300);
  const std::jthread writing([&] {
    for (const char byte : sent) {
      writer.send(net::buffer(&byte, 1));
      std::this_thread::yield();
    }
  });
  std::string received;
  for (int round = 0; received.size() < sent.size(); ++round) {
    std::array<char, 2> bytes{};
    const Result<std::size_t> count =
        co_await timeout(round % 100 * 1us, reader.async_read_some(net::buffer(bytes), asio_token));
    if (!count) CHECK(count.error() == Errc::elapsed);
    received.append(bytes.data(), count.value_or(0));
  }
  CHECK(received == sent);
}

TEST_CASE("asio_token: no byte is lost when timeouts race with a context on other threads") {
  RunningContext running(2);
  on_each_runtime([&](Runtime& runtime) {
    runtime.block_on(join(read_under_timeouts(running.context.get_executor()),
                          read_under_timeouts(net::make_strand(running.context))));
  });
}

Task<> spawn_coroutines(net::any_io_executor executor) {
  const Result<int> value = co_await net::co_spawn(executor, wait_then_give(1ms, 7), asio_token);
  CHECK(*value == 7);
  auto failing = spawn(net::co_spawn(executor, wait_then_give(0ms, -1), asio_token));
  CHECK_THROWS_WITH(static_cast<void>(co_await failing), "negative");
  const Result<int> late = co_await timeout(1ms, net::co_spawn(executor, wait_then_give(1h, 7), asio_token));
  CHECK(late.error() == Errc::elapsed);

  std::atomic<bool> has_begun = false;
  auto spinning = spawn(net::co_spawn(executor, spin_until_cancelled(has_begun), asio_token));
  while (!has_begun) co_await yield_now();
  spinning.cancel();
  CHECK_THROWS_AS(static_cast<void>(co_await spinning), Cancelled);
}

TEST_CASE("asio_token: co_spawn ends after its coroutine's captures are gone, also when cancelled under as_tuple") {
  RunningContext running(2);
  Census census;
  const auto make_coroutine = [&](std::chrono::milliseconds length) {
    // The deleter is slow, so a future that ended before it would see the token alive.
    std::shared_ptr<void> capture(nullptr, [token = census.token()](void*) { std::this_thread::sleep_for(2ms); });
    return [capture, length]() -> net::awaitable<void> {
      net::steady_timer timer(co_await net::this_coro::executor, length);
      co_await timer.async_wait(net::use_awaitable);
    };
  };
  auto plain = net::co_spawn(running.context, make_coroutine(0ms), asio_token);
  CHECK(block_on(std::move(plain)));
  CHECK(census.alive() == 0);
  for (int round = 0; round < 20; ++round) {
    auto timed = timeout(round * 10us, net::co_spawn(running.context, make_coroutine(1h), net::as_tuple(asio_token)));
    const auto ended = block_on(std::move(timed));
    CHECK((!ended || std::get<0>(*ended) != nullptr));
  }
}

TEST_CASE_FIXTURE(IgnoresSignals, "asio_token: a signal that a coroutine's operation missed is repeated") {
  on_signal = [&](int count) {
    if (count == 2) spawn(poll_fn([&](Context&) -> Poll<> { return std::exchange(complete, {})(), ready; }));
  };
  const auto coroutine = [&] { return start(net::use_awaitable); };
  const auto run = [&] { return timeout(1s, net::co_spawn(AsioExecutor(current_spawner()), coroutine, asio_token)); };
  CHECK(simulate(1, run).error() == Errc::elapsed);
  CHECK(signals == 2);
}

TEST_CASE("asio_token: co_spawn gives a value or an exception, and is cancelled") {
  RunningContext running(2);
  on_each_runtime([&](Runtime& runtime) {
    runtime.block_on(spawn_coroutines(running.context.get_executor()));
    runtime.block_on(spawn_coroutines(net::make_strand(running.context)));
    runtime.block_on(spawn_coroutines(AsioExecutor(runtime.spawner())));
  });
}

TEST_CASE("asio_token: a wait for Asio's timer ends when it is destroyed, and at a shutdown") {
  RunningContext running(1);
  net::steady_timer timer(running.context, 1h);
  const auto let_it_start = [&] {
    for (int hop = 0; hop < 2; ++hop) block_on(net::post(running.context, asio_token)).value();
  };
  SUBCASE("destroyed without a drain") {
    auto waiting = timer.async_wait(asio_token);
    CHECK(Poller().poll(waiting).is_pending());
    let_it_start();
  }
  SUBCASE("in a fiber, at a shutdown") {
    const Gate started;
    Runtime runtime({.workers = 1});
    runtime.spawn(fiber([&] { static_cast<void>(wait(join(timer.async_wait(asio_token), started.wait()))); }));
    started.block_until_polled();
    let_it_start();
  }
  CHECK(timer.cancel() == 0);
}

}  // namespace
}  // namespace rouse::test
