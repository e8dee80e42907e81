// Many transfers at once, against the HTTP example. `http_example.sh` starts the server, and runs these tests.
#include <atomic>
#include <cstdlib>
#include <deque>
#include <latch>
#include <memory>
#include <stdexcept>

#include <rouse/rouse.hpp>

#include "fixtures.hpp"
#include "support/resting.hpp"
#include "support/runtimes.hpp"

namespace rouse::test {
namespace {

std::string example_url() {
  const char* url = std::getenv("ROUSE_HTTP_EXAMPLE");  // NOLINT(concurrency-mt-unsafe)
  if (url == nullptr) throw std::runtime_error("run this test through http_example.sh");
  return url;
}

/// Performs transfers, and cancels them after more and more yields. Each has a new handle and buffer, so a sanitizer
/// sees any use after the cancellation.
Task<> race_with_cancellation(const Curl& curl, bool drains, std::atomic<int>& finished) {
  for (int yields = 0, own = 0; own < 10; yields = 2 * yields + 1) {
    const auto easy = std::make_unique<Easy>(example_url());
    auto transfer = curl.perform(*easy);
    int left = yields;
    const auto finishes = [&](Context& cx) -> Poll<bool> {
      if (left-- == 0) return false;
      if (transfer.poll(cx).is_ready()) return true;
      cx.waker().wake_by_ref();
      return pending;
    };
    const bool has_finished = co_await poll_fn(finishes);
    if (has_finished) {
      CHECK(easy->body == "Hello from rouse\n");
      ++own;
      ++finished;
      yields = 0;
    } else if (drains) {
      const auto drain = [&](Context& cx) { return transfer.poll_cancel(cx); };
      co_await poll_fn(drain);
    }
  }
}

TEST_SUITE("http_example") {
  TEST_CASE("a thousand transfers run at once, with no thread for each, and reuse their connections") {
    constexpr int count = 1000;
    const Curl curl({{CURLMOPT_MAXCONNECTS, count}});
    std::deque<Easy> handles;
    for (int i = 0; i < count; ++i) handles.emplace_back(example_url());
    Runtime runtime({.workers = 4});
    runtime.block_on(sleep(1ms));  // starts the timer thread
    const std::ptrdiff_t threads = count_threads();

    for (const long expected_connects : {count, 0}) {
      // No transfer takes its data until all of them have some.
      std::latch all_paused(count);
      std::vector<Handle> tasks;
      for (Easy& easy : handles) {
        easy.body.clear();
        easy.on_data = [&, is_first = true]() mutable {
          if (!std::exchange(is_first, false)) return Answer::take;
          all_paused.count_down();
          return Answer::pause;
        };
        tasks.push_back(runtime.spawn(curl.perform(easy)));
      }
      all_paused.wait();
      CHECK(count_threads() == threads);
      for (const Easy& easy : handles) curl.resume(easy);
      for (Handle& task : tasks) CHECK(succeeds(std::move(task)));

      long connects = 0;
      for (const Easy& easy : handles) {
        CHECK(easy.body == "Hello from rouse\n");
        connects += easy.connects();
      }
      CHECK(connects == expected_connects);
    }
  }

  TEST_CASE("tasks on many workers start, drain and destroy transfers at once") {
    const Curl curl;
    on_each_runtime([&](Runtime& runtime) {
      constexpr int tasks = 8;
      std::atomic<int> finished = 0;
      for (int i = 0; i < tasks; ++i) runtime.spawn(race_with_cancellation(curl, i % 2 == 0, finished));
      runtime.run();
      CHECK(finished == 10 * tasks);
    });
  }
}

}  // namespace
}  // namespace rouse::test
