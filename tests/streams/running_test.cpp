// Streams on runtimes, in fibers and in the simulator.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <numeric>
#include <random>
#include <ranges>
#include <string>
#include <thread>

#include "streams/fixtures.hpp"

namespace rouse::test {
namespace {

Task<Ints> gather_ints(AnyInts stream) {
  Ints items;
  const std::function<void(int)> keep = [&](int item) { items.push_back(item); };
  co_await streams::for_each(std::move(stream), keep);
  co_return items;
}

Task<int> echo_after_yield(int item) {
  co_await yield_now();
  co_return item;
}

/// Checks that another future gets to run beside `busy`, which is always ready and never ends.
void check_that_it_yields(const std::function<Task<>()>& busy) {
  LocalRuntime local;
  CHECK(local.block_on(select(busy(), yield_now())).index() == 1);
}

AnyInts rejecting_everything(int& asked) {
  return AnyInts::of(Naturals(asked) | streams::filter(IntPredicate([](int) { return false; })));
}

TEST_CASE("a source that is always ready still yields") {
  int asked = 0;
  const auto read_for_ever = [](AnyInts stream) -> Task<> {
    for (;;) co_await stream.next();
  };
  check_that_it_yields([&] { return read_for_ever(rejecting_everything(asked)); });
  check_that_it_yields([&] { return read_for_ever(AnyInts::of(Naturals(asked) | streams::take(1'000'000'000))); });
  check_that_it_yields([&] { return read_for_ever(AnyInts::of(Naturals(asked) | streams::take(0))); });
  check_that_it_yields([&] { return streams::for_each(Naturals(asked), [](int) {}); });
  const AsyncIntFunction never = [](int item) { return after(Gate(), item); };
  check_that_it_yields(
      [&] { return read_for_ever(AnyInts::of(Naturals(asked) | streams::map_unordered(1'000'000'000, never))); });
}

TEST_CASE("a busy source starves neither another source, nor futures in flight, nor a batch's deadline") {
  int asked = 0;
  const auto one_then_busy = [&] {
    return AnyInts::of(streams::merge(rejecting_everything(asked), AnyInts::of(streams::from(Ints{7}))));
  };
  const AsyncIntFunction nap = [](int item) -> Task<int> {
    co_await sleep(1ms);
    co_return item;
  };
  LocalRuntime local;
  auto napping = one_then_busy() | streams::map_unordered(2, nap);
  CHECK(local.block_on(napping.next()) == 7);
  for (const auto max_wait : {0ms, 1ms}) {
    auto batches = one_then_busy() | streams::batch(2, max_wait);
    CHECK(local.block_on(batches.next()) == Ints{7});
  }
}

TEST_CASE("a batch of what is ready is not cut short by the budget") {
  auto [tx, rx] = channel<int>(1000);
  for (int item = 0; item < 1000; ++item) tx.try_send(item).value();
  auto batches = rx | streams::batch(2000, 0s);
  CHECK(LocalRuntime().block_on(batches.next())->size() == 1000);
}

TEST_CASE("futures that other workers wake give every result, in order") {
  on_each_runtime([](Runtime& runtime) {
    const AsyncIntFunction elsewhere = [](int item) -> Task<int> { co_return co_await spawn(echo_after_yield(item)); };
    Ints expected(2000);
    std::iota(expected.begin(), expected.end(), 0);
    auto unordered = AnyInts::of(streams::from(expected) | streams::map_unordered(16, elsewhere));
    CHECK(std::ranges::is_permutation(runtime.block_on(gather_ints(std::move(unordered))), expected));
    auto ordered = AnyInts::of(streams::from(expected) | streams::map_concurrent(16, elsewhere));
    CHECK(runtime.block_on(gather_ints(std::move(ordered))) == expected);
  });
}

TEST_CASE("another thread may wake a future during its poll, after its end, and after the stream is gone") {
  // The future is ready once the other thread has its waker. That thread goes on calling every waker that it has had.
  struct HandsOver {
    Poll<int> poll(Context& cx) {
      if (!std::exchange(has_sent, true)) wakers->try_send(cx.waker()).value();
      if (*received <= item) return pending;
      return item;
    }
    const Sender<Waker>* wakers;
    const std::atomic<int>* received;
    int item;
    bool has_sent = false;
  };
  for (int round = 0; round < 20; ++round) {
    auto ends = channel<Waker>(100);
    std::atomic<int> received = 0;
    const std::jthread waking([&](const std::stop_token& stop) {
      std::vector<Waker> wakers;
      for (bool is_last = false; !is_last; std::this_thread::yield()) {
        is_last = stop.stop_requested();
        if (Result<Waker> waker = ends.second.try_recv()) wakers.push_back(*std::move(waker));
        received = static_cast<int>(wakers.size());
        for (const Waker& waker : wakers) waker.wake_by_ref();
      }
    });
    const AsyncIntFunction hand_over = [&](int item) -> Task<int> {
      co_return co_await HandsOver{&ends.first, &received, item};
    };
    int asked = 0;
    auto results = AnyInts::of(Naturals(asked) | streams::map_concurrent(4, hand_over));
    for (int item = 0; item < 10; ++item) CHECK(block_on(results.next()) == item);
  }
}

TEST_CASE("a shutdown drains the futures of a consumer, be it a task or a fiber") {
  for (const bool in_fiber : {false, true}) {
    const std::vector<Lingering> futures(1);
    Runtime runtime({.workers = 2});
    int asked = 0;
    const auto stream = [&] { return AnyInts::of(Naturals(asked) | streams::map_concurrent(1, linger_on(futures))); };
    JoinHandle<Ints> consumer = in_fiber ? runtime.spawn(fiber([&] { return Ints{*wait(stream().next())}; }))
                                         : runtime.spawn(gather_ints(stream()));
    futures[0].block_until_polled();
    runtime.shutdown(0s);
    futures[0].block_until_draining();
    futures[0].let_go();
    CHECK_THROWS_AS(block_on(consumer), Cancelled);
    CHECK(runtime.metrics().undrained_futures == 0);
  }
}

template <class Listener>
Task<> check_listener_stream(const Listener& listener) {
  auto accepted = listener | streams::take(5);
  const auto first = co_await accepted.next();
  CHECK(first.value().has_value());
  const auto [end, closed] = co_await join(accepted.next(), [](const Listener& closing) -> Task<> {
    closing.close();
    co_return;
  }(listener));
  CHECK(!end);
}

TEST_CASE("listeners give connections until they are closed") {
  simulate(1, []() -> Task<> {
    const TcpListener listener = *TcpListener::bind("server:80");
    const TcpStream client = *co_await TcpStream::connect("server:80");
    co_await check_listener_stream(listener);
  });
  LocalRuntime().block_on([]() -> Task<> {
    const std::string name = std::string(1, '\0') + "rouse-streams-" + std::to_string(getpid());
    const UnixListener listener = *UnixListener::bind(name);
    const UnixStream client = *co_await UnixStream::connect(name);
    co_await check_listener_stream(listener);
  });
}

TEST_CASE("signals and the tasks of a TaskSet merge") {
  const Signals signals = *Signals::watch({SIGUSR1});
  Runtime runtime({.workers = 2});
  TaskSet<int> tasks(runtime.spawner());
  auto events = streams::merge(signals, tasks);
  tasks.spawn(echo_after_yield(-1));
  CHECK(runtime.block_on(events.next()) == -1);
  REQUIRE(std::raise(SIGUSR1) == 0);
  CHECK(runtime.block_on(events.next()) == SIGUSR1);
}

/// A random chain, and the items that plain loops say it gives.
struct RandomChain {
  AnyInts stream;
  Ints expected;
  bool is_ordered = true;
};

class ChainMaker {
 public:
  /// `census` counts the sources and the futures in flight.
  ChainMaker(std::uint64_t seed, Census& census) : random_(seed), census_(census) {}

  RandomChain make(int depth) {
    if (depth == 0) return source();
    RandomChain chain = make(depth - 1);
    const int n = 1 + below(4);
    const auto pipe = [&](auto adapter) { chain.stream = AnyInts::of(std::move(chain.stream) | std::move(adapter)); };
    switch (below(7)) {
      case 0:
        pipe(streams::map(IntFunction([n](int item) { return item + n; })));
        for (int& item : chain.expected) item += n;
        break;
      case 1:
        pipe(streams::filter(IntPredicate([n](int item) { return item % 5 != n; })));
        std::erase_if(chain.expected, [n](int item) { return item % 5 == n; });
        break;
      case 2: {
        // Which items come first is known only if their order is.
        const std::size_t count = chain.is_ordered ? below(10) : chain.expected.size();
        pipe(streams::take(count));
        chain.expected.resize(std::min(count, chain.expected.size()));
        break;
      }
      case 3: {
        RandomChain other = make(depth / 2);
        chain.stream = AnyInts::of(streams::merge(std::move(chain.stream), std::move(other.stream)));
        chain.expected.insert(chain.expected.end(), other.expected.begin(), other.expected.end());
        chain.is_ordered = false;
        break;
      }
      case 4:
        chain.stream = AnyInts::of(unbatch(std::move(chain.stream), n, std::chrono::milliseconds(below(3))));
        break;
      case 5:
        pipe(streams::map_concurrent(n, slow_echo()));
        break;
      default:
        pipe(streams::map_unordered(n, slow_echo()));
        chain.is_ordered = false;
    }
    return chain;
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }

  RandomChain source() {
    Ints items(below(12));
    for (int& item : items) item = below(1000);
    const auto trickle = [](Ints all, Census::Token) -> Generator<int> {
      for (const int item : all) {
        if (item % 3 == 0) co_await sleep(std::chrono::microseconds(item));
        co_yield item;
      }
    };
    return {AnyInts::of(trickle(items, census_.token())), items};
  }

  AsyncIntFunction slow_echo() const {
    return [&census = census_](int item) -> Task<int> {
      const Census::Token token = census.token();
      co_await finally(sleep(std::chrono::microseconds(item % 7 * 300)), yield_now());
      co_return item;
    };
  }

  /// Makes batches and takes them apart again. A cancelled `next()` reaches the batches, and not only a generator.
  class Unbatched {
    using Batches = decltype(std::declval<AnyInts>() | streams::batch(1));

   public:
    class Next {
     public:
      explicit Next(Unbatched& stream) : stream_(&stream), batch_(stream.batches_.next()) {}
      Poll<std::optional<int>> poll(Context& cx) {
        Ints& left = stream_->left_;
        if (left.empty()) {
          auto answer = batch_.poll(cx);
          if (answer.is_pending()) return pending;
          const std::optional<Ints> batch = answer.take();
          if (!batch) return std::nullopt;
          left.assign(batch->rbegin(), batch->rend());
        }
        const int item = left.at(left.size() - 1);
        left.pop_back();
        return item;
      }
      Drain<std::optional<int>> poll_cancel(Context& cx) {
        if (batch_.poll_cancel(cx).is_pending()) return pending;
        return std::nullopt;
      }

     private:
      Unbatched* stream_;
      Batches::Next batch_;
    };

    explicit Unbatched(Batches batches) : batches_(std::move(batches)) {}
    Next next() { return Next(*this); }
    Batches::Close close() { return batches_.close(); }

   private:
    Batches batches_;
    Ints left_;
  };

  static Unbatched unbatch(AnyInts stream, int size, Duration max_wait) {
    return Unbatched(std::move(stream) | streams::batch(size, max_wait));
  }

  std::mt19937_64 random_;
  Census& census_;
};

void check_chain_gave(const RandomChain& chain, const Ints& items) {
  if (chain.is_ordered ? items == chain.expected : std::ranges::is_permutation(items, chain.expected)) return;
  throw std::logic_error("the chain gave other items than plain loops");
}

TEST_CASE("random chains give what plain loops give, however often next() is cancelled") {
  int cancellations = 0;
  const auto test = [&]() -> Task<> {
    Census census;
    const RandomChain chain = ChainMaker(rouse::random(), census).make(5);
    Ints items;
    for (;;) {
      const auto event = co_await select(chain.stream.next(), sleep(std::chrono::microseconds(rouse::random(800))));
      if (event.index() == 1) {
        ++cancellations;
      } else if (const std::optional<int> item = std::get<0>(event)) {
        items.push_back(*item);
      } else {
        break;
      }
    }
    check_chain_gave(chain, items);
    if (census.alive() != 0) throw std::logic_error("something was in flight after the end");
  };
  explore(test, {.seeds = 400, .simulation = {.spurious_polls = true}});
  CHECK(cancellations > 400);
}

TEST_CASE("a chain loses nothing when one next() is cancelled at each of its waits") {
  const auto test = []() -> Task<> {
    Census census;
    const RandomChain chain = ChainMaker(rouse::random(), census).make(4);
    const std::size_t cancelled_call = rouse::random(3);
    Ints items;
    for (std::size_t call = 0;; ++call) {
      std::optional<std::optional<int>> answer;
      if (call == cancelled_call) answer = co_await under_test(chain.stream.next());
      if (!answer) answer.emplace(co_await chain.stream.next());
      if (!*answer) break;
      items.push_back(**answer);
    }
    check_chain_gave(chain, items);
  };
  const Explored explored = explore(test, {.seeds = 60, .cancel_at_each_wait = true});
  CHECK(explored.runs > explored.seeds);
}

TEST_CASE("nothing is left in flight when for_each is cancelled at each of its waits") {
  const auto test = []() -> Task<> {
    Census census;
    RandomChain chain = ChainMaker(rouse::random(), census).make(4);
    // The copy keeps the chain alive, so that only the closing can have ended its futures.
    const std::function<Task<>(int)> body = [](int) -> Task<> { co_await sleep(100us); };
    auto loop = streams::for_each(AnyInts(chain.stream), body);
    co_await under_test(std::move(loop));
    if (census.alive() != 0) throw std::logic_error("something was in flight after for_each");
  };
  const Explored explored = explore(test, {.seeds = 20, .cancel_at_each_wait = true});
  CHECK(explored.runs > explored.seeds);
}

TEST_CASE("nothing is left in flight when a loop that breaks is cancelled at each of its waits") {
  const auto read_two = [](AnyInts stream) -> Task<> {
    for (int count = 0; count < 2; ++count) {
      co_await stream.next();
      co_await sleep(100us);
    }
  };
  const auto test = [&]() -> Task<> {
    Census census;
    RandomChain chain = ChainMaker(rouse::random(), census).make(4);
    co_await under_test(read_two(std::move(chain.stream)));
    if (census.alive() != 0) throw std::logic_error("something was in flight after the loop");
  };
  const Explored explored = explore(test, {.seeds = 20, .cancel_at_each_wait = true});
  CHECK(explored.runs > explored.seeds);
}

}  // namespace
}  // namespace rouse::test
