// What each adapter gives, how far it reads ahead, and what a cancelled next() leaves behind. Polled by hand.
#include <array>
#include <memory>
#include <ranges>
#include <span>
#include <string>

#include "streams/fixtures.hpp"
#include "support/allocations.hpp"

namespace rouse::test {
namespace {

template <class S, class Item>
constexpr bool is_stream_of = Stream<S> && std::same_as<ItemOf<S>, Item>;

static_assert(is_stream_of<Generator<int>, int> && is_stream_of<const Receiver<int>&, int>);
static_assert(is_stream_of<BroadcastReceiver<int>, Result<int>> && is_stream_of<WatchReceiver<int>, int>);
static_assert(is_stream_of<Interval, Clock::time_point> && is_stream_of<Signals, int>);
static_assert(is_stream_of<TcpListener, Result<TcpStream>> && is_stream_of<UnixListener, Result<UnixStream>>);
static_assert(is_stream_of<TaskSet<int>, int> && is_stream_of<TaskSet<>, std::monostate>);
static_assert(is_stream_of<FramedReader<DuplexStream, Delimited>, Result<std::string>>);
static_assert(is_stream_of<Generator<std::optional<int>>, std::optional<int>>);
static_assert(!Stream<Ints> && !Stream<Task<int>> && !Stream<const Generator<int>>);

constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

TEST_CASE("adapters compose, and can be stored and used twice before they have a source") {
  const auto odd_squares = streams::filter(IntPredicate([](int n) { return n % 2 == 1; })) |
                           streams::map(IntFunction([](int n) { return n * n; })) | streams::take(3);
  int asked = 0;
  CHECK(items_now(Naturals(asked) | odd_squares) == Ints{1, 9, 25});
  CHECK(asked == 6);
  CHECK(items_now(Naturals(asked, 10) | odd_squares) == Ints{49, 81});
}

TEST_CASE("take never asks for an item too many, and a stream that has ended asks for none") {
  for (const int count : {0, 1, 3}) {
    int asked = 0;
    auto first = Naturals(asked) | streams::take(count);
    CHECK(std::cmp_equal(items_now(first).size(), count));
    CHECK(!next_now(first));
    CHECK(asked == count);
  }
  int asked = 0;
  auto all = Naturals(asked, 2) | streams::take(5);
  CHECK(items_now(all) == Ints{0, 1});
  CHECK(!next_now(all));
  CHECK(asked == 3);
}

TEST_CASE("a borrowed source goes on after its adapter has ended, and an owned one is closed") {
  Generator<int> numbers = streams::from(std::views::iota(0));
  CHECK(items_now(numbers | streams::take(2)) == Ints{0, 1});
  CHECK(items_now(numbers | streams::take(2)) == Ints{2, 3});

  Census census;
  auto first = [](Census::Token) -> Generator<int> {
    for (;;) co_yield 7;
  }(census.token()) | streams::take(1);
  CHECK(next_now(first) == 7);
  CHECK(census.alive() == 1);
  CHECK(!next_now(first));
  CHECK(census.alive() == 0);
}

TEST_CASE("an adapter that owns a receiver does not close the channel for the other receivers") {
  auto [tx, rx] = channel<int>(4);
  CHECK(items_now(Receiver<int>(rx) | streams::take(0)).empty());
  CHECK(!rx.is_closed());
}

TEST_CASE("from moves the elements of a container that it owns, and copies any others") {
  const std::string text(100, 'x');
  Strings texts{text};
  CHECK(items_now(streams::from(texts)) == Strings{text});
  CHECK(items_now(streams::from(std::span(texts))) == Strings{text});
  CHECK(texts == Strings{text});
  const void* characters = texts[0].data();
  CHECK(static_cast<const void*>(items_now(streams::from(std::move(texts))).at(0).data()) == characters);
}

TEST_CASE("items and functions may be move-only, and a result may be void") {
  using Box = std::unique_ptr<int>;
  std::array<Box, 2> boxes{std::make_unique<int>(1), std::make_unique<int>(2)};
  int sum = 0;
  auto chain = streams::merge(streams::from(std::move(boxes)), Generator<Box>()) |
               streams::filter([](const Box& box) { return box != nullptr; }) |
               streams::map_concurrent(2,
                                       [ten = std::make_unique<int>(10)](const Box& box) -> Task<Box> {
                                         co_return std::make_unique<int>(*box * *ten);
                                       }) |
               streams::batch(1) | streams::map([&](std::vector<Box> one) { sum += *one.at(0); }) |
               streams::map_unordered(2, [](std::monostate) -> Task<> { co_return; });
  CHECK(items_now(chain).size() == 2);
  CHECK(sum == 30);
}

TEST_CASE("a limit of 0 is refused") {
  CHECK_MISUSE(static_cast<void>(streams::batch(0)), "streams::batch has a limit of 0");
  CHECK_MISUSE(static_cast<void>(streams::map_concurrent(0, AsyncIntFunction())), "map_concurrent has a limit of 0");
  CHECK_MISUSE(static_cast<void>(streams::map_unordered(0, AsyncIntFunction())), "map_unordered has a limit of 0");
}

TEST_CASE("broadcast and watch receivers end when their senders are gone") {
  auto [announce, listener] = broadcast<int>(1);
  announce.send(1).value();
  announce.send(2).value();
  announce = {};
  CHECK(next_now(listener)->error() == Errc::lagged);
  CHECK(**next_now(listener) == 2);
  CHECK(!next_now(listener));

  auto [update, watcher] = watch(0);
  start_and_cancel_next(watcher);
  update.send(1).value();
  update.send(2).value();
  update = {};
  CHECK(items_now(watcher) == Ints{2});
}

TEST_CASE("merge takes turns between sources of different types, and ends with the last") {
  int asked = 0;
  auto [tx, rx] = channel<int>(4);
  tx.try_send(10).value();
  auto merged = streams::merge(Naturals(asked, 3), rx, streams::from(std::vector<long>{20, 21}));
  static_assert(is_stream_of<decltype(merged), long>);
  for (const long expected : {0, 10, 20, 1, 21, 2}) CHECK(next_now(merged) == expected);
  start_and_cancel_next(merged);
  tx.try_send(11).value();
  tx = {};
  CHECK(items_now(merged) == std::vector<long>{11});
  CHECK(asked == 4);
}

TEST_CASE("a cancelled next() passes a channel's wake-up on to another consumer") {
  auto [tx, rx] = channel<int>(4);
  const std::vector<Gate> gates(1);
  auto chain = streams::merge(rx | streams::take(9), Generator<int>()) | streams::map_concurrent(2, wait_at(gates)) |
               streams::batch(2);
  Poller first;
  Poller second;
  auto next = chain.next();
  auto recv = rx.recv();
  REQUIRE(first.poll(next).is_pending());
  REQUIRE(second.poll(recv).is_pending());
  tx.try_send(5).value();
  CHECK(first.wakes() == 1);
  CHECK(second.wakes() == 0);
  CHECK(first.cancel(next));
  CHECK(second.wakes() == 1);
  CHECK(second.poll(recv).take() == 5);
}

TEST_CASE("an item or an exception that a source gives in its drain waits for the next call") {
  const Lingering lingering;
  auto chain = LingeringSource{&lingering} | streams::take(1);
  Poller poller;
  auto next = chain.next();
  REQUIRE(poller.poll(next).is_pending());
  REQUIRE(poller.drain(next).is_pending());
  SUBCASE("an item") {
    lingering.finish(7);
    CHECK(poller.cancel(next));
    CHECK(next_now(chain) == 7);
  }
  SUBCASE("an exception") {
    lingering.fail("in the drain");
    CHECK(poller.cancel(next));
    CHECK_THROWS_WITH(next_now(chain), "in the drain");
  }
  CHECK(!next_now(chain));
}

TEST_CASE("merge drains the reads that lost, and keeps both items if it is cancelled meanwhile") {
  const Lingering lingering;
  int asked = 0;
  auto merged = streams::merge(LingeringSource{&lingering}, Naturals(asked));
  Poller poller;
  auto next = merged.next();
  REQUIRE(poller.poll(next).is_pending());
  CHECK(lingering.is_draining());
  REQUIRE(poller.drain(next).is_pending());
  lingering.finish(7);
  CHECK(poller.cancel(next));
  CHECK(next_now(merged) == 0);
  CHECK(next_now(merged) == 7);
  CHECK(asked == 1);
}

TEST_CASE("a batch is full unless the source ends or throws") {
  int asked = 0;
  auto batches = Naturals(asked, 5) | streams::batch(2);
  CHECK(next_now(batches) == Ints{0, 1});
  CHECK(asked == 2);
  CHECK(items_now(batches) == std::vector<Ints>{{2, 3}, {4}});

  auto failing = []() -> Generator<int> {
    co_yield 1;
    throw std::runtime_error("source");
  }() | streams::batch(no_limit);
  CHECK(next_now(failing) == Ints{1});
  CHECK_THROWS_WITH(next_now(failing), "source");
  CHECK(!next_now(failing));
}

TEST_CASE("a batch's time counts from its first item, and a cancelled next() keeps the items and the deadline") {
  ManualClock clock;
  auto [tx, rx] = channel<int>(4);
  auto batches = rx | streams::batch(10, 10ms);
  for (int round = 0; round < 2; ++round) {
    start_and_cancel_next(batches);
    clock.advance(1h);
    tx.try_send(1).value();
    start_and_cancel_next(batches);
    CHECK(clock.armed() == 0);
    clock.advance(9ms);
    tx.try_send(2).value();

    Poller poller;
    auto next = batches.next();
    REQUIRE(poller.poll(next).is_pending());
    CHECK(Description(next).entries == Strings{"(", "a message", ")", "(", "the deadline of a batch", ")"});
    clock.advance(1ms);
    CHECK(poller.wakes() == 1);
    CHECK(poller.poll(next).take() == Ints{1, 2});
  }
}

TEST_CASE("a batch keeps its deadline although a slow source is always ready") {
  ManualClock clock;
  int asked = 0;
  const IntFunction compute = [&](int item) {
    clock.advance(1ms);
    return item;
  };
  auto batches = AnyInts::of(Naturals(asked) | streams::map(compute)) | streams::batch(100, 3ms);
  CHECK(next_now(batches) == Ints{0, 1, 2, 3});
}

TEST_CASE("a batch with no time to wait takes what is ready") {
  auto [tx, rx] = channel<int>(4);
  auto batches = rx | streams::batch(2, 0s);
  start_and_cancel_next(batches);
  for (const int item : {1, 2, 3}) tx.try_send(item).value();
  CHECK(next_now(batches) == Ints{1, 2});
  CHECK(next_now(batches) == Ints{3});
}

TEST_CASE("map_concurrent keeps the order, and reads no further than its limit while the head is slow") {
  const std::vector<Gate> gates(8);
  int asked = 0;
  auto results = Naturals(asked) | streams::map_concurrent(3, wait_at(gates));
  for (std::size_t index = 1; index < gates.size(); ++index) gates[index].open();
  start_and_cancel_next(results);
  start_and_cancel_next(results);
  CHECK(asked == 3);
  CHECK(gates[0].polls() == 1);
  gates[0].open();
  for (int item = 0; item < 5; ++item) {
    CHECK(next_now(results) == item);
    CHECK(asked == item + 3);
  }
}

TEST_CASE("map_unordered gives results as they finish, and its stream can be moved with futures in flight") {
  const std::vector<Gate> gates(4);
  int asked = 0;
  auto original = Naturals(asked, 4) | streams::map_unordered(3, wait_at(gates));
  start_and_cancel_next(original);
  CHECK(asked == 3);
  auto results = std::move(original);
  CHECK(!next_now(original));  // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move): it has ended
  for (const int item : {2, 0, 3, 1}) {
    Poller poller;
    auto next = results.next();
    REQUIRE(poller.poll(next).is_pending());
    gates[item].open();
    CHECK(poller.wakes() == 1);
    CHECK(poller.poll(next).take() == item);
  }
  CHECK(!next_now(results));
}

TEST_CASE("a concurrent map polls only the futures that were woken") {
  const std::vector<Gate> gates(10'000);
  int asked = 0;
  auto results = Naturals(asked, 10'000) | streams::map_unordered(no_limit, wait_at(gates));
  start_and_cancel_next(results);
  for (const Gate& gate : gates) {
    gate.open();
    REQUIRE(next_now(results));
  }
  CHECK(std::ranges::all_of(gates, [](const Gate& gate) { return gate.polls() == 2; }));
}

TEST_CASE("a concurrent map without a limit does not pile up results") {
  int asked = 0;
  auto results = Naturals(asked) |
                 streams::map_concurrent(no_limit, AsyncIntFunction([](int item) -> Task<int> { co_return item; }));
  for (int item = 0; item < 10; ++item) CHECK(next_now(results) == item);
  CHECK(asked == 10);
}

TEST_CASE("the waker of a future in flight may outlive the stream, and then holds nothing of the consumer") {
  const std::vector<Gate> gates(1);
  Poller poller;
  {
    int asked = 0;
    auto results = Naturals(asked) | streams::map_unordered(1, wait_at(gates));
    start_and_cancel_next(results);
    auto closing = results.close();
    REQUIRE(poller.poll(closing).is_ready());
  }
  CHECK(poller.clones() == 0);
  gates[0].open();
}

TEST_CASE("a chain describes its sources and its futures in flight") {
  auto [tx, rx] = channel<int>(4);
  tx.try_send(1).value();
  const ManualClock clock;
  const Gate gate;
  auto chain = streams::merge(rx, interval(1s) | streams::map([](Clock::time_point) { return 0; })) |
               streams::map_concurrent(2, [&](int) { return gate.wait(); });
  auto next = chain.next();
  REQUIRE(Poller().poll(next).is_pending());
  CHECK(Description(next).entries ==
        Strings{"(", "(", "a message", ")", "(", "the tick of an interval", ")", ")", "(", "a gate", ")"});
}

/// A future that yields once, and has no frame to allocate.
struct EchoAfterYield {
  Poll<int> poll(Context& cx) {
    if (std::exchange(has_yielded, true)) return item;
    cx.waker().wake_by_ref();
    return pending;
  }
  int item;
  bool has_yielded = false;
};

TEST_CASE("in the steady state, a chain allocates only the vector of each batch") {
  const ManualClock clock;
  int asked = 0;
  auto [tx, rx] = channel<int>(4);
  const auto echo = [](int item) { return EchoAfterYield{item}; };
  auto chain = streams::merge(rx, Naturals(asked)) | streams::filter(IntPredicate([](int n) { return n % 3 > 0; })) |
               streams::map(IntFunction([](int n) { return n + 1; })) | streams::map_concurrent(8, echo) |
               streams::map_unordered(8, echo) | streams::take(no_limit) | streams::batch(50, 1s);
  Poller poller;
  const auto allocations_for_batches = [&](int count) {
    const std::size_t before = allocations_on_this_thread();
    for (int batch = 0; batch < count; ++batch) {
      auto next = chain.next();
      while (poller.poll(next).is_pending()) {
      }
    }
    return allocations_on_this_thread() - before;
  };
  allocations_for_batches(2);
  CHECK(allocations_for_batches(20) == 20);
}

}  // namespace
}  // namespace rouse::test
