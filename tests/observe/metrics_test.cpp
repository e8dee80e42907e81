#include <locale>
#include <numeric>

#include "observe/observed.hpp"
#include "support/loopback.hpp"

namespace rouse::test {

TEST_CASE("metrics count tasks, timers, sockets and what is queued") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  std::vector<JoinHandle<>> sleepers;
  for (int i = 0; i < 5; ++i) sleepers.push_back(runtime.spawn(sleep(1h)));
  eventually([&] { return runtime.metrics().timers == 5; });
  sleepers[0].cancel();
  CHECK_THROWS_AS(block_on(sleepers[0]), Cancelled);

  Jam jam;
  jam.add(runtime);
  for (int i = 0; i < 3; ++i) runtime.spawn(yield_now());
  const Metrics metrics = runtime.metrics();
  CHECK(metrics.tasks_spawned == 10);
  CHECK(metrics.tasks_alive == 8);
  CHECK(metrics.tasks_cancelled == 1);
  CHECK(metrics.timers == 4);
  CHECK(metrics.sockets == 2);
  CHECK(metrics.injection_queue_depth == 3);
  CHECK(!metrics.poll_time);
  const std::string text = to_prometheus(metrics);
  CHECK(has_text(text, "# TYPE rouse_tasks_cancelled_total counter\nrouse_tasks_cancelled_total 1\n"));
  CHECK(has_text(text, "# TYPE rouse_timers gauge\nrouse_timers 4\n"));
}

TEST_CASE("a worker's busy time grows during a poll, and not while it is parked") {
  Runtime runtime({.workers = 1});
  const auto worker = [&] { return runtime.metrics().workers.at(0); };
  runtime.block_on(fiber([&] {
    for (int i = 0; i < 4; ++i) spawn(yield_now());
    const WorkerMetrics before = worker();
    CHECK(before.queue_depth == 4);
    std::this_thread::sleep_for(5ms);
    CHECK((worker().busy_time - before.busy_time >= 5ms));
  }));
  eventually([&] {
    const auto before = worker().busy_time;
    std::this_thread::sleep_for(5ms);
    return worker().busy_time == before;
  });
}

TEST_CASE("histograms have each poll, and the delay before it") {
  Runtime runtime({.workers = 1, .histograms = true});
  runtime.block_on(fiber([] {
    auto delayed = spawn(yield_now());
    std::this_thread::sleep_for(5ms);
    wait(delayed);
    wait(sleep(1ms));
  }));
  const Metrics metrics = runtime.metrics();
  for (const Histogram& histogram : {metrics.poll_time.value(), metrics.wake_delay.value()}) {
    const auto from = [&](std::size_t first) { return std::reduce(&histogram.counts[first], histogram.counts.end()); };
    static_assert(Histogram::bound(14) < 5ms);
    CHECK(from(0) == metrics.workers[0].polls);
    CHECK(from(15) >= 1);
    CHECK((histogram.sum >= 5ms));
  }
}

TEST_CASE("Prometheus's buckets add up, whatever the program's locale") {
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale(), new Commas));
  Metrics metrics;
  metrics.poll_time = {.counts = {1000, 0, 2}, .sum = 1500ms};
  const std::string text = to_prometheus(metrics);
  std::locale::global(before);
  CHECK(has_text(text, "rouse_poll_duration_seconds_bucket{le=\"5.12e-07\"} 1000\n"));
  CHECK(has_text(text,
                 "{le=\"+Inf\"} 1002\nrouse_poll_duration_seconds_sum 1.5\nrouse_poll_duration_seconds_count 1002\n"));
}

TEST_CASE("Prometheus has a distinct series for each group, whatever the groups' names") {
  Metrics metrics;
  metrics.groups = {{"default", 1000, 3, 1500ms},   {"twin", 1},           {"twin", 2}, {"", 3},
                    {std::string(awkward_name), 4}, {"\ta\xc3\r\"\x01", 5}};
  metrics.undrained_futures = 6;
  metrics.blocked_in_place = 7;
  const std::string text = to_prometheus(metrics);
  CHECK(has_text(text, "rouse_group_queue_depth{group=\"default\",index=\"0\"} 3\n"));
  CHECK(has_text(text, "counter\nrouse_group_run_seconds_total{group=\"default\",index=\"0\"} 1.5\n"));
  CHECK(has_text(text, "rouse_group_shares{group=\"twin\",index=\"1\"} 1\n"));
  CHECK(has_text(text, "rouse_group_shares{group=\"twin\",index=\"2\"} 2\n"));
  CHECK(has_text(text, "rouse_group_shares{group=\"\",index=\"3\"} 3\n"));
  CHECK(has_text(text, "rouse_group_shares{group=" + std::string(awkward_name_quoted) + ",index=\"4\"} 4\n"));
  CHECK(has_text(text, "rouse_group_shares{group=\"\ta\uFFFD\r\\\"\x01\",index=\"5\"} 5\n"));
  CHECK(has_text(text, "counter\nrouse_undrained_futures_total 6\n"));
  CHECK(has_text(text, "gauge\nrouse_blocked_in_place 7\n"));
}

}  // namespace rouse::test
