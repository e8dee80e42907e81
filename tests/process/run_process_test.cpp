#include <sys/stat.h>

#include <csignal>

#include "process/fixtures.hpp"

namespace rouse::test {
namespace {

/// g++ 12 miscompiles some temporaries inside `co_await`, so these calls are written as users write them.
Task<> run_with_temporaries() {
  const std::string text = "a long first line, which is on the heap\nthe second line\n";
  const Result<ProcessOutput> sorted = co_await run_process({"sort", "-r"}, {.input = text});
  CHECK(sorted->status.code() == 0);
  CHECK(sorted->out == "the second line\na long first line, which is on the heap\n");
  CHECK(sorted->err.empty());

  const Result<ProcessOutput> failed =
      co_await run_process({std::string("sh"), "-c", "cat; printf %s \"$A$1$PWD\" >&2; exit 3", "sh", text + "!"},
                           {.input = text + "?", .directory = std::string("/"), .environment = {"B=1", "A=" + text}});
  CHECK((failed->status.code() == 3 && !failed->status.success()));
  CHECK(failed->out == text + "?");
  CHECK(failed->err == text + text + "!/");

  const std::filesystem::path root = "/";
  const Result<ProcessOutput> named = co_await run_process({"pwd"}, {.directory = root});
  const Result<ProcessOutput> joined = co_await run_process({"pwd"}, {.directory = root / "proc/self/../../dev"});
  CHECK((named->out == "/\n" && joined->out == "/dev\n"));

  const Result<ProcessOutput> missing = co_await run_process({"rouse-no-such-program"});
  CHECK(missing.error() == Errc::no_such_program);
}

TEST_CASE("run_process gives the status and both outputs, in tasks, fibers and a host's loop") {
  on_each_runtime([](Runtime& runtime) {
    runtime.block_on(run_with_temporaries);
    runtime.block_on(fiber([] { run_step_by_step(run_with_temporaries); }));
  });
  LocalRuntime local;
  host_until_end(local, local.spawn(run_with_temporaries));
  CHECK(local.block_on(run_process({"cat"}))->out.empty());
  CHECK(local.block_on(run_process({"sh", "-c", "kill -TERM $$"}))->status.signal() == SIGTERM);
  CHECK(has_no_children());
}

TEST_CASE("run_process copies its options, and starts nothing until it is polled") {
  const std::string text(100, 'x');
  Task<Result<ProcessOutput>> later =
      run_process({"sh", "-c", "cat; echo $A $PWD"},
                  {.input = text + "1", .directory = "/" + std::string(100, '/'), .environment = Strings{"A=" + text}});
  CHECK(has_no_children());
  CHECK(LocalRuntime().block_on(std::move(later))->out == text + "1" + text + " /\n");

  Task<Result<ProcessOutput>> unpolled = run_process({"sleep", "1000"});
  CHECK(Poller().cancel(unpolled));
  CHECK_MISUSE(block_on(run_process({"sleep", "1000"})).value(), "no runtime");
  CHECK_MISUSE(simulate({}, [] { return run_process({"true"}); }).value(), "simulation");
  CHECK(has_no_children());
}

TEST_CASE("run_process moves 100 MB in, and as much out of each output, within its default limit") {
  const std::string input = varied_text(scaled(100) * std::size_t{1024} * 1024);
  Runtime runtime({.workers = 1});
  const ProcessOutput done = *runtime.block_on(run_process({"tee", "/dev/stderr"}, {.input = input}));
  CHECK((done.status.success() && done.out == input && done.err == input));
}

TEST_CASE("a child may leave its input unread, or close its outputs before it reads") {
  const std::string input = varied_text(1'000'000);
  Runtime runtime({.workers = 1});
  CHECK(runtime.block_on(run_process({"true"}, {.input = input}))->status.success());
  CHECK(runtime.block_on(run_process({"head", "-c", "3"}, {.input = input}))->out == "0 1");
  const Command count{"sh", "-c", "exec >&- 2>&-; test $(wc -c) = 1000000"};
  CHECK(runtime.block_on(run_process(count, {.input = input}))->status.success());
}

TEST_CASE("output beyond the limit kills the child") {
  Runtime runtime({.workers = 1});
  const Command six_bytes{"sh", "-c", "printf out; printf err >&2"};
  CHECK(runtime.block_on(run_process(six_bytes, {.output_limit = 6}))->err == "err");
  CHECK(runtime.block_on(run_process(six_bytes, {.output_limit = 5})).error() == Errc::too_much_output);
  CHECK(runtime.block_on(run_process({"yes"}, {.output_limit = 1'000'000})).error() == Errc::too_much_output);
  const Command lingering{"sh", "-c", "echo; exec sleep 1000"};
  CHECK(runtime.block_on(run_process(lingering, {.output_limit = 0})).error() == Errc::too_much_output);
  CHECK(has_no_children());
}

TEST_CASE("cancelling run_process, destroying it and shutting down each kill and reap the child") {
  const auto before = count_open_fds();
  const std::string input = varied_text(1'000'000);
  const auto cancel_and_destroy = [&]() -> Task<> {
    for (const char* script : {"exec sleep 1000", "exec sleep 1000 <&- >&- 2>&-", "exec yes"}) {
      const Result<ProcessOutput> timed_out =
          co_await timeout(3ms, run_process({"sh", "-c", script}, {.input = input}));
      CHECK((timed_out.error() == Errc::elapsed && has_no_children()));
    }
    Task<Result<ProcessOutput>> running = run_process({"sleep", "1000"});
    const bool waits_now = co_await is_pending_at_first(running);
    CHECK((waits_now && !has_no_children()));
    CHECK(Description(running).entries.back() == "a child process, and the end of its output");
    running = {};
    CHECK(has_no_children());
  };
  on_each_runtime([&](Runtime& runtime) {
    runtime.block_on(cancel_and_destroy);
    CHECK(runtime.metrics().undrained_futures == 1);
    runtime.spawn(run_process({"sleep", "1000"}));
    eventually([] { return !has_no_children(); });
    runtime.spawn([]() -> Task<> {
      const Process child = *Process::spawn({"sleep", "1000"});
      static_cast<void>(co_await child.wait());
    });
  });
  LocalRuntime().block_on(cancel_and_destroy);
  CHECK(has_no_children());
  CHECK(count_open_fds() == before);
}

TEST_CASE("a grandchild that holds the pipes delays neither a drain nor, by its input alone, the result") {
  const ScratchFolder folder;
  const std::string fifo = folder / "fifo";
  REQUIRE(mkfifo(fifo.c_str(), 0600) == 0);
  // The grandchildren live until this descriptor is closed.
  const OwnedFd lifeline(open(fifo.c_str(), O_RDWR | O_CLOEXEC));
  Runtime runtime({.workers = 1});

  auto running = runtime.spawn(
      run_process({"sh", "-c", "exec 3<fifo; { touch started; cat <&3; } & wait"}, {.directory = folder / "."}));
  eventually([&] { return std::filesystem::exists(folder / "started"); });
  running.cancel();
  CHECK_THROWS_AS(block_on(running).value(), Cancelled);
  CHECK(has_no_children());

  const std::string input = varied_text(1'000'000);
  const Command holds_input{"sh", "-c", "exec 3<fifo 4<&0; cat <&3 >/dev/null 2>&1 & echo done"};
  CHECK(runtime.block_on(run_process(holds_input, {.input = input, .directory = folder / "."}))->out == "done\n");
}

TEST_CASE("children that run at once do not hold each other's pipes") {
  Runtime runtime({.workers = 4});
  std::vector<JoinHandle<Result<ProcessOutput>>> runs;
  for (int i = 0; i < 60; ++i) runs.push_back(runtime.spawn(run_process({"cat"}, {.input = std::to_string(i)})));
  for (std::size_t i = 0; i < runs.size(); ++i) CHECK(block_on(runs[i])->out == std::to_string(i));
  CHECK(has_no_children());
}

}  // namespace
}  // namespace rouse::test
