// The store as five simulated hosts, under faults. The test judges only by what its clients see.
#include <CLI/CLI.hpp>
#include <ctime>
#include <iostream>

#include <rouse/rouse.hpp>

#include "../expect.hpp"
#include "client.hpp"
#include "history.hpp"
#include "node.hpp"

namespace raft {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t node_count = 5;
constexpr std::size_t client_count = 10;
constexpr std::chrono::milliseconds longest_think_time = 1s;
constexpr std::chrono::seconds time_with_faults = 15s;
constexpr std::chrono::seconds time_to_recover = 10s;

struct NotLinearizable : std::runtime_error {
  using runtime_error::runtime_error;
};

class StoreTest {
 public:
  explicit StoreTest(Bug bug) {
    for (NodeId id = 0; id < node_count; ++id) addresses_.push_back("node" + std::to_string(id) + ":7000");
    for (NodeId id = 0; id < node_count; ++id) {
      const NodeOptions options{addresses_, id, "/raft.log", bug};
      cluster_.add("node" + std::to_string(id), [options] { return run_node(options); }, {.restart_on_failure = true});
    }
  }

  rouse::Task<> inject_faults() { return cluster_.inject_faults(time_with_faults, {.longest = 2s}); }

  /// Keeps the clients at work until `period` ends, and then checks the store. Gives the number of answered calls.
  rouse::Task<std::size_t> run(rouse::Task<> period) {
    std::vector<rouse::Task<>> clients;
    while (clients.size() < client_count) clients.push_back(work());
    co_await rouse::select(std::move(period), rouse::join_all(std::move(clients)));

    const rouse::Result<std::string> final_value = co_await rouse::timeout(time_to_recover, write_and_read());
    if (!final_value) throw std::runtime_error("the store has not recovered from the faults");
    if (const auto violation = find_violation(calls_, *final_value)) throw NotLinearizable(*violation);
    co_return std::ranges::count_if(calls_, [](const Call& call) { return call.end != Call::unknown; });
  }

 private:
  rouse::Task<> work() {
    Client client(addresses_);
    const std::uint64_t appends_in_four = rouse::random(5);
    for (;;) {
      co_await rouse::sleep(std::chrono::milliseconds(rouse::random(longest_think_time.count())));
      // A new client starts at a random node, so it may find another leader than the old clients have.
      if (rouse::random(8) == 0) client = Client(addresses_);
      if (rouse::random(4) < appends_in_four) {
        co_await append(client);
      } else {
        co_await read(client);
      }
    }
  }

  rouse::Task<std::string> write_and_read() {
    Client client(addresses_);
    for (bool is_written = false; !is_written;) is_written = co_await append(client);
    co_return co_await read(client);
  }

  rouse::Task<bool> append(Client& client) {
    const std::size_t number = calls_.size();
    const Command command{Operation::append, "key", std::to_string(number) + ' '};
    calls_.push_back({.is_append = true, .text = command.value, .start = ++moment_});
    const rouse::Result<std::string> result = co_await client.run(command);
    if (result) calls_[number].end = ++moment_;
    co_return result.has_value();
  }

  rouse::Task<std::string> read(Client& client) {
    const Command command{Operation::get, "key"};
    const std::size_t start = ++moment_;
    const std::string value = *co_await client.run(command);
    calls_.push_back({.text = value, .start = start, .end = ++moment_});
    co_return value;
  }

  std::vector<std::string> addresses_;
  std::vector<Call> calls_;
  std::size_t moment_ = 0;  ///< Orders the starts and ends of calls, also within one instant of simulated time.
  rouse::Cluster cluster_;
};

rouse::Task<> survive_faults(Bug bug) {
  StoreTest test(bug);
  co_await test.run(test.inject_faults());
}

rouse::Task<> wait_a_minute() { co_await rouse::sleep(1min); }

rouse::Task<std::size_t> work_for_a_minute() {
  StoreTest test(Bug::none);
  co_return co_await test.run(wait_a_minute());
}

bool is_about_the_history(const rouse::SeedFailed& failure) try {
  std::rethrow_exception(failure.cause());
} catch (const std::exception& cause) {
  return dynamic_cast<const NotLinearizable*>(&cause) != nullptr;
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void print_speed(const rouse::ExploreOptions& options) {
  std::size_t calls = 0;
  for (std::uint64_t tried = 0; tried < options.seeds; ++tried)
    calls += rouse::simulate(options.first_seed + tried, work_for_a_minute());
  std::cout << "a simulated minute takes " << 1000 * cpu_seconds() / static_cast<double>(options.seeds)
            << " ms of CPU time, and answers " << calls / options.seeds << " calls\n";
}

void test_the_checker() {
  const auto append = [](const char* word, std::size_t start, std::size_t end) { return Call{true, word, start, end}; };
  const auto read = [](const char* value, std::size_t start, std::size_t end) {
    return Call{false, value, start, end};
  };
  const auto accepts = [](std::vector<Call> calls, const char* last) {
    return !find_violation(std::move(calls), last);
  };
  const Call a = append("a ", 1, 2);
  const Call unanswered = append("a ", 1, Call::unknown);

  expect(accepts({append("a ", 1, 4), append("b ", 2, 3)}, "b a "), "calls that overlap may come in any order");
  expect(accepts({a, read("a ", 5, 6), read("a ", 3, 4)}, "a "), "two reads may see one value");
  expect(accepts({unanswered, read("", 2, 3)}, ""), "an append without an answer may be lost");
  expect(accepts({unanswered, read("", 2, 3)}, "a "), "it may also take effect late");
  expect(!accepts({unanswered, read("a ", 2, 3)}, ""), "it may not be lost once it has been read");
  expect(!accepts({unanswered, read("a ", 2, 3), read("", 4, 5)}, "a "), "reads may not go back in time");
  expect(!accepts({a}, ""), "an acknowledged append may not be lost");
  expect(!accepts({a}, "a a "), "an append may not take effect twice");
  expect(!accepts({a}, "a b "), "a word may not come from nowhere");
  expect(!accepts({a, read("", 3, 4)}, "a "), "a read may not be stale");
  expect(!accepts({a, read("a", 3, 4)}, "a "), "a read may not see half of an append");
  expect(!accepts({read("a ", 1, 2), append("a ", 3, 4)}, "a "), "a read may not see the future");
  expect(!accepts({a, append("b ", 3, 4)}, "b a "), "appends that do not overlap keep their order");
}

}  // namespace
}  // namespace raft

int main(int argc, char** argv) {
  using raft::Bug;
  const std::map<std::string, Bug> bugs{{"none", Bug::none},
                                        {"reply-before-sync", Bug::reply_before_sync},
                                        {"vote-not-stored", Bug::vote_not_stored},
                                        {"commit-by-counting", Bug::commit_by_counting},
                                        {"stale-read", Bug::stale_read}};
  std::string bug = "none";
  bool must_fail = false;
  bool speed = false;
  bool checker = false;
  rouse::ExploreOptions options{.seeds = 100};
  CLI::App app("Tests the Raft store as five simulated hosts, under faults.");
  app.option_defaults()->always_capture_default();
  app.add_option("--seeds", options.seeds)->check(CLI::PositiveNumber);
  app.add_option("--first-seed", options.first_seed);
  app.add_option("--bug", bug, "Plants this bug in the store")->check(CLI::IsMember(bugs));
  app.add_flag("--must-fail", must_fail, "Succeeds only if a seed's history is not linearizable");
  app.add_flag("--check-determinism", options.check_determinism, "Runs each seed twice, and compares the runs");
  app.add_flag("--speed", speed, "Prints the mean CPU time of a simulated minute without faults");
  app.add_flag("--test-checker", checker, "Tests only the checker of histories");
  CLI11_PARSE(app, argc, argv);
  if (speed) return raft::print_speed(options), EXIT_SUCCESS;
  if (checker) return raft::test_the_checker(), EXIT_SUCCESS;

  try {
    const rouse::Explored explored = rouse::explore([&] { return raft::survive_faults(bugs.at(bug)); }, options);
    std::cout << explored.seeds << " seeds pass, in " << raft::cpu_seconds() << " s of CPU time\n";
    return must_fail ? EXIT_FAILURE : EXIT_SUCCESS;
  } catch (const rouse::SeedFailed& failure) {
    std::cout << failure.what() << "\nfound in " << raft::cpu_seconds() << " s of CPU time\n";
    return must_fail && failure.cause() && raft::is_about_the_history(failure) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
}
