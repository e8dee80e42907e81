#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "asio/support.hpp"

namespace rouse::test {
namespace {

static_assert(net::execution::is_executor<AsioExecutor>::value);

struct Repost {
  void operator()() {
    ++*runs;
    const AsioExecutor on = executor;
    net::post(on, std::move(*this));
  }

  AsioExecutor executor;
  std::size_t* runs;
  Census::Token token;
};

Task<> post_and_dispatch() {
  const AsioExecutor executor(current_spawner());
  const net::any_io_executor erased = executor;
  CHECK(erased == net::any_io_executor(AsioExecutor(current_spawner())));

  bool was_dispatched = false;
  net::dispatch(erased, [&] { was_dispatched = true; });
  CHECK(was_dispatched);

  // A strand has to keep the order, and to hide the workers from a count that is not atomic.
  const net::any_io_executor strand = net::make_strand(executor);
  int count = 0;
  for (int turn = 0; turn < 200; ++turn) {
    net::post(strand, [&count, turn] {
      CHECK(on_worker());
      CHECK(count++ == turn);
    });
  }
  const Result<void> posted = co_await net::post(strand, asio_token);
  CHECK(posted);
  CHECK(count == 200);
}

TEST_CASE("AsioExecutor: post, dispatch and strands") { on_runtimes_and_simulated(post_and_dispatch, 5); }

TEST_CASE("AsioExecutor: post never runs the handler at once, nor does dispatch outside the runtime") {
  Runtime runtime({.workers = 1});
  const AsioExecutor executor(runtime.spawner());
  Event ran;
  net::dispatch(executor, [&] {
    CHECK(on_worker());
    net::post(executor, [&] { ran.set(); });
    CHECK_FALSE(ran.is_set());
  });
  block_on(ran.wait());
  runtime.shutdown(1h);
}

TEST_CASE("AsioExecutor: an exception is reported, and the strand goes on") {
  Unhandled unhandled;
  {
    Runtime runtime({.workers = 2, .max_tasks = 1, .on_unhandled_exception = unhandled.handler()});
    runtime.spawn(sleep(1h));  // Handlers are not refused at the limit.
    const net::any_io_executor strand = net::make_strand(AsioExecutor(runtime.spawner()));
    net::post(strand, [] { throw std::runtime_error("boom"); });
    CHECK(block_on(net::post(strand, asio_token)));
  }
  CHECK(unhandled.messages() == Strings{"boom"});
}

TEST_CASE("AsioExecutor: a shutdown runs the handlers, but not an endless chain of them") {
  Census census;
  std::size_t runs = 0;
  {
    Runtime runtime({.workers = 2});
    const AsioExecutor executor(runtime.spawner());
    net::post(executor, Repost{executor, &runs, census.token()});
  }
  CHECK(runs >= detail::HandlerRuntime::most_handlers_at_shutdown);
  CHECK(census.alive() == 0);
}

net::awaitable<int> wait_for_ever(Census::Token, Gate started) {
  net::steady_timer timer(co_await net::this_coro::executor, 1h);
  started.open();
  co_await timer.async_wait(net::use_awaitable);
  co_return 0;
}

TEST_CASE("AsioExecutor: a shutdown cancels a coroutine that a task awaits") {
  Census census;
  {
    const Gate started;
    Runtime runtime({.workers = 2});
    runtime.spawn(net::co_spawn(AsioExecutor(runtime.spawner()), wait_for_ever(census.token(), started), asio_token));
    block_on(started.wait());
  }
  CHECK(census.destroyed() == 1);
}

TEST_CASE("AsioExecutor: once the runtime is gone, a handler is destroyed without a call") {
  const AsioExecutor executor(Runtime({.workers = 1}).spawner());
  Census census;
  std::size_t runs = 0;
  net::post(executor, Repost{executor, &runs, census.token()});
  CHECK(runs == 0);
  CHECK(census.alive() == 0);
  CHECK(block_on(net::post(executor, asio_token)).error() == Errc::closed);
  CHECK_MISUSE(AsioExecutor{Spawner()}, "empty");
}

}  // namespace
}  // namespace rouse::test
