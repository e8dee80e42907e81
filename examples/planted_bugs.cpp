// Five programs that are nearly always right. rouse::explore finds each bug, and the failing seed replays it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <rouse/rouse.hpp>

namespace {

using namespace std::chrono_literals;
using rouse::Task;

void require(bool holds, const char* complaint) {
  if (!holds) throw std::logic_error(complaint);
}

Task<> transfer(rouse::Mutex<int>& from, rouse::Mutex<int>& to) {
  const auto source = co_await from.lock();
  const auto target = co_await to.lock();
  --*source;
  ++*target;
}

Task<> lock_order_inversion() {
  rouse::Mutex<int> alice(10);
  rouse::Mutex<int> bob(10);
  co_await rouse::join(rouse::spawn(transfer(alice, bob)), rouse::spawn(transfer(bob, alice)));
}

Task<> lost_wake() {
  rouse::Mutex<bool> done(false);
  rouse::Notify changed;
  auto worker = rouse::spawn([&]() -> Task<> {
    *co_await done.lock() = true;
    changed.notify_all();
  });
  const bool was_done = *co_await done.lock();
  co_await rouse::yield_now();
  if (!was_done) co_await changed.wait();  // the notification may have come in between: see wait_until
  co_await worker;
}

Task<> book_seat(rouse::Mutex<int>& seats) {
  const int left = *co_await seats.lock();
  if (left > 0) --*co_await seats.lock();  // another task may have taken the seat in between
}

Task<> check_then_act() {
  rouse::Mutex<int> seats(1);
  co_await rouse::join(rouse::spawn(book_seat(seats)), rouse::spawn(book_seat(seats)));
  require(**seats.try_lock() == 0, "a seat was sold twice");
}

Task<> read_that_is_not_cancel_safe() {
  const rouse::TcpListener listener = *rouse::TcpListener::bind("server:80");
  const rouse::TcpStream client = *co_await rouse::TcpStream::connect("server:80");
  const rouse::TcpStream server = *co_await listener.accept();
  (co_await client.write_all("onetwo")).value();
  std::string word(3, ' ');
  for (rouse::Result<void> read = rouse::Errc::elapsed; !read;) {
    read = co_await rouse::timeout(500us, server.read_exact(word));  // a timeout loses the bytes read so far
  }
  require(word == "one", "the stream is out of step");
}

/// Fails only if this task yields twenty times before `set_up` is first polled.
Task<> slow_start() {
  bool is_ready = false;
  auto set_up = rouse::spawn([&]() -> Task<> {
    is_ready = true;
    co_return;
  });
  for (int turn = 0; turn < 20; ++turn) co_await rouse::yield_now();
  require(is_ready, "used before it was set up");
  co_await set_up;
}

constexpr std::uint64_t most_seeds = 2000;

std::optional<rouse::SeedFailed> first_failure(Task<> (*test)(), rouse::Strategy strategy, std::uint64_t first_seed) {
  try {
    rouse::explore(test, {.seeds = most_seeds, .first_seed = first_seed, .simulation = {.strategy = strategy}});
    return std::nullopt;
  } catch (const rouse::SeedFailed& failure) {
    return failure;
  }
}

/// Returns the median number of seeds up to the first failure, over 11 different first seeds. Returns 0 if the bug is
/// not found.
std::uint64_t seeds_to_find(Task<> (*test)(), rouse::Strategy strategy) {
  std::vector<std::uint64_t> counts;
  for (std::uint64_t first = 1; counts.size() < 11; first += most_seeds) {
    const auto found = first_failure(test, strategy, first);
    if (!found) return 0;
    counts.push_back(found->seed() - first + 1);
    const auto replayed = first_failure(test, strategy, found->seed());
    require(replayed && std::string(replayed->what()) == found->what(), "the seed does not replay the failure");
  }
  std::ranges::sort(counts);
  return counts[counts.size() / 2];
}

void report(const char* bug, Task<> (*test)()) {
  std::printf("%-32s", bug);
  for (const auto strategy : {rouse::Strategy::uniform, rouse::Strategy::pct, rouse::Strategy::mixed}) {
    const std::uint64_t seeds = seeds_to_find(test, strategy);
    require(seeds > 0 || strategy == rouse::Strategy::uniform, "the bug was not found");
    std::printf("%12s", seeds > 0 ? std::to_string(seeds).c_str() : "not found");
  }
  std::puts("");
}

}  // namespace

int main() {
  std::printf("%-32s%12s%12s%12s\n", "seeds to find", "uniform", "pct", "mixed");
  report("a lock-order inversion", lock_order_inversion);
  report("a lost wake", lost_wake);
  report("check, then act", check_then_act);
  report("a read that is not cancel-safe", read_that_is_not_cancel_safe);
  report("a task that starts late", slow_start);
  std::printf("\n%s", first_failure(lock_order_inversion, rouse::Strategy::mixed, 1).value().what());
}
