// What a dump of the real runtime says about a hang: which primitive, who holds it, and the cycles.
#include <algorithm>
#include <any>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>

#include "observe/observed.hpp"
#include "observe/short_names.hpp"

namespace rouse::test::hang {
namespace {

std::string at_line(unsigned line) { return __FILE__ ":" + std::to_string(line); }

Task<> lock_both(Mutex<int>& first, Barrier& met, Mutex<int>& second) {
  const auto held = co_await first.lock();
  co_await met.wait();
  const auto wanted = co_await second.lock();
}
constexpr unsigned second_lock_line = __LINE__ - 2;

Task<> hold(Mutex<int>& mutex, Event& until) {
  const auto held = co_await mutex.lock();
  co_await until.wait();
}

std::uint64_t id_of(const Dump& dump, std::string_view name) {
  for (const TaskGroup& group : dump.groups) {
    if (const auto task = std::ranges::find(group.tasks, name, &TaskInfo::name); task != group.tasks.end())
      return task->id;
  }
  return 0;
}

/// Waits until the text of a dump has `part`.
Dump dump_with(const Runtime& runtime, const std::string& part) {
  Dump dump;
  eventually([&] { return has_text(to_string(dump = runtime.dump()), part); });
  return dump;
}

TEST_CASE("a dump prints a cycle as a cycle, with each lock's place and holder") {
  const std::string made_at = at_line(__LINE__ + 1);
  std::array<Mutex<int>, 2> locks{Mutex<int>(1), Mutex<int>(std::in_place, 2)};
  Barrier met(2);
  Runtime runtime({.workers = 2});
  runtime.spawn(lock_both(locks[0], met, locks[1]), {.name = "left"});
  runtime.spawn(lock_both(locks[1], met, locks[0]), {.name = awkward_name});
  const Dump dump = dump_with(runtime, "a cycle of waits, which is a deadlock:\n");
  const std::uint64_t left = id_of(dump, "left");
  const std::uint64_t right = id_of(dump, awkward_name);
  CHECK(has_text(to_string(dump), "  task #" + std::to_string(left) + " \"left\" waits at " +
                                      at_line(second_lock_line) + " for a Mutex<int> made at " + made_at +
                                      ", held by task #" + std::to_string(right) + '\n'));
  const nlohmann::json cycle = nlohmann::json::parse(to_json(dump)).at("cycles").at(0);
  CHECK(cycle.at("is_deadlock") == true);
  CHECK(cycle.at("members").at(0).at("id") == std::min(left, right));
  CHECK(cycle.at("members").at(0).at("wait").at("held_by").at(0) == std::max(left, right));
  CHECK(cycle.at("members").at(1).at("wait").at("made_at") == made_at);
}

TEST_CASE("a cycle under a timeout is shown, but not as a deadlock") {
  Mutex<int> mutex;
  Barrier alone(1);
  Runtime runtime({.workers = 1});
  runtime.spawn(timeout(1h, lock_both(mutex, alone, mutex)));
  CHECK(!dump_with(runtime, "may still end").cycles.at(0).is_deadlock);
}

TEST_CASE("tasks that wait for different locks from one place are one group, and each branch has its own holders") {
  std::deque<Mutex<int>> locks(200);
  Mutex<int> other;
  const auto untracked = other.try_lock();
  Event never;
  Runtime runtime({.workers = 1});
  for (Mutex<int>& mutex : locks) runtime.spawn(hold(mutex, never));
  eventually([&] { return runtime.metrics().workers[0].polls >= locks.size(); });
  for (Mutex<int>& mutex : locks) runtime.spawn(join(join(other.lock(), other.lock()), never.wait(), mutex.lock()));
  const Dump dump = dump_with(runtime, "a Mutex<int> made inside the standard library, held by 200 tasks (#");
  REQUIRE(dump.groups.size() == 2);
  const TaskGroup& waiters = dump.groups[dump.groups[0].stack.size() > dump.groups[1].stack.size() ? 0 : 1];
  REQUIRE(waiters.stack.size() == 7);
  CHECK((waiters.stack[2].has_unknown_holder && waiters.stack[2].held_by.empty()));
  CHECK((!waiters.stack[6].has_unknown_holder && waiters.stack[6].held_by.size() == 200));
  CHECK(waiters.tasks[0].blocked_by.size() == 1);
  CHECK(dump.cycles.empty());
}

TEST_CASE("a dump names a holder that is running, and no task for a guard whose task has ended") {
  Mutex<int> mutex;
  std::atomic<int> stage = 0;
  Runtime runtime({.workers = 2});
  auto holder = runtime.spawn([&]() -> Task<Mutex<int>::Guard> {
    auto guard = co_await mutex.lock();
    stage = 1;
    stage.wait(1);
    co_return guard;
  });
  eventually([&] { return stage == 1; });
  auto waiter = runtime.spawn(mutex.lock());
  const Dump dump = dump_with(runtime, "held by task #");
  CHECK(dump.groups.at(1).stack.at(0).held_by == std::vector{dump.groups[0].tasks.at(0).id});
  stage = 2;
  stage.notify_one();
  auto guard = block_on(holder);
  CHECK(dump_with(runtime, "1 task\n").groups.at(0).stack.at(0).has_unknown_holder);
  guard.unlock();
  CHECK(*block_on(waiter) == 0);
}

TEST_CASE("tasks that take two locks in turn never look like a cycle") {
  std::array<Mutex<int>, 2> locks;
  Runtime runtime({.workers = 2});
  const auto alternate = [&](std::size_t turn) -> Task<> {
    for (;; ++turn) {
      const auto guard = co_await locks[turn % 2].lock();
      co_await yield_now();
    }
  };
  for (std::size_t task = 0; task < 6; ++task) runtime.spawn(alternate(task));
  for (int dump = 0; dump < scaled(300); ++dump) REQUIRE(runtime.dump().cycles.empty());
  runtime.shutdown(0s);
  runtime.run();
}

TEST_CASE("a dump names each kind of primitive by its type and its place") {
  const unsigned line = __LINE__;
  RwLock<std::map<std::string, long>> table;
  Semaphore permits(0, 1);
  Notify notify;
  Event event;
  Barrier barrier(2);
  auto jobs = channel<std::string>(std::size_t{1});
  auto news = broadcast<int>(1);
  auto setting = watch(0);
  auto reply = oneshot<int>();
  const auto writer = table.try_write();
  Runtime runtime({.workers = 1});
  runtime.spawn(join(table.read(), permits.acquire(), notify.wait(), event.wait(), barrier.wait(), jobs.second.recv(),
                     news.second.recv(), setting.second.changed(), reply.second.recv()));
  const std::string text = to_string(dump_with(runtime, ", waiting"));
  CAPTURE(text);
  unsigned next = line;
  for (const std::string what :
       {"an RwLock<std::map<std::string, long>>", "a Semaphore", "a Notify", "an Event", "a Barrier",
        "a message of a channel<std::string>", "a broadcast<int>", "a watched value of a watch<int>"})
    CHECK(has_text(text, "waits for " + what + " made at " + at_line(++next)));
  CHECK(has_text(text, "waits for a oneshot<int>\n"));
}

/// clang remembers what it has found out about `Inner` while `Outer` was incomplete.
struct Outer {
  struct Inner {
    int number = 7;
  };
  Mutex<Inner> plain;
  Mutex<Inner> in_place{std::in_place};
};

TEST_CASE("noting its place changes no way of making a primitive") {
  struct Aggregate {
    Mutex<std::string> name;
    Notify changed;
  };
  static constinit Event constant;
  static_assert(std::is_nothrow_default_constructible_v<Aggregate> && !std::is_convertible_v<int, Mutex<int>>);
  static_assert(std::is_same_v<decltype(&channel<int>), std::pair<Sender<int>, Receiver<int>> (*)(std::size_t)>);
  Aggregate aggregate = {};
  CHECK((*aggregate.name.try_lock())->empty());
  CHECK(!constant.is_set());
  CHECK((*Outer().in_place.try_lock())->number == 7);
  CHECK(!(*Mutex<std::any>(std::in_place).try_lock())->has_value());
  CHECK(**Mutex<std::string>(std::in_place, 2U, 'x').try_lock() == "xx");
  CHECK((*Mutex<std::source_location>(std::source_location::current()).try_lock())->line() == __LINE__);
  CHECK(std::invoke(channel<int>, 2U).first.max_capacity() == 2);
  const std::atomic<std::size_t> capacity = 3;
  CHECK(channel<int>(capacity).first.max_capacity() == 3);
  CHECK(std::invoke(&broadcast<int>, 1U).first.receiver_count() == 1);
  CHECK(std::invoke(&watch<long>, 4).second.get() == 4);
}

TEST_CASE("the names that either compiler gives a function are shortened") {
  const std::vector<std::pair<const char*, const char*>> names{
      {"rouse::Task<std::map<K, int> > {anonymous}::move(A&, std::vector<int>) [with K = int]", "move"},
      {"Task<> (anonymous namespace)::Server<int>::run(int) const & [T = int]", "Server::run"},
      {"main()::<lambda(auto:1&)> mutable [with auto:1 = int]", "main::lambda"},
      {"auto main()::(anonymous class)::operator()(int) const", "main::lambda"},
      {"static rouse::Task<bool> app::Job::operator()(std::array<int, (2 > 1)>)", "app::Job::operator()"},
      {"Task<> Log::operator<<(int)", "Log::operator<<"},
      {"const char *operator_name()", "operator_name"},
      {"a fiber", "a fiber"},
      {"f(<", "f"},
  };
  for (const auto& [signature, name] : names) CHECK(detail::short_function_name(signature) == name);
}

TEST_CASE("a stall report says at which await the task last resumed") {
  auto [reports, reported] = unbounded_channel<Stall>();
  std::atomic<bool> is_released = false;
  const auto on_stall = [sender = reports](const Stall& stall) { sender.try_send(stall).value(); };
  Runtime runtime({.workers = 1, .on_stall = on_stall, .stall_threshold = 2ms, .stall_report_gap = 0s});
  const unsigned line = __LINE__ + 2;
  const auto block = [&]() -> Task<> {
    co_await join(yield_now(), yield_now());
    is_released.wait(false);
  };
  const auto outer = [&]() -> Task<> { static_cast<void>(co_await timeout(1h, block())); };
  auto task = runtime.spawn(outer());
  // On a busy machine the first poll may be reported too, and it has resumed nowhere.
  Stall stall;
  while (stall.resumed_at.line() == 0) stall = block_on(reported.recv()).value();
  is_released = true;
  is_released.notify_one();
  block_on(task);
  CHECK(has_text(to_string(stall), " and last resumed at " + at_line(line) + ", has kept worker 0"));
}

}  // namespace
}  // namespace rouse::test::hang
