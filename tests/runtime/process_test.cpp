// The runtime and its process: CPUs, threads and fork().
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <locale>
#include <optional>
#include <stdexcept>
#include <utility>

#include <rouse/time/sleep.hpp>

#include "runtime/cpu_count.hpp"
#include "support/resting.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

// ThreadSanitizer otherwise refuses to start a thread in the child of a process that had several threads.
extern "C" const char* __tsan_default_options() { return "die_after_fork=0"; }  // NOLINT(*-identifier-naming)

namespace rouse::test {
namespace {

struct TemporaryFile {
  const char* path;
  const char* text;
};

/// The CPUs that a process may use on a host with 64, given these files.
std::size_t cpus_with(std::initializer_list<TemporaryFile> files) {
  std::string root = std::filesystem::temp_directory_path() / "rouse-cgroup-XXXXXX";
  REQUIRE(mkdtemp(root.data()) != nullptr);
  for (const TemporaryFile& file : files) {
    const std::filesystem::path path = root + file.path;
    create_directories(path.parent_path());
    std::ofstream(path) << file.text << '\n';
  }
  const std::size_t cpus = detail::limit_to_cgroup_quota(64, root);
  std::filesystem::remove_all(root);
  return cpus;
}

TEST_CASE("a cgroup v2 quota limits the CPUs: the tightest on the way to the root, rounded up") {
  const auto cpus = [](const char* parent, const char* own) {
    return cpus_with({{"/proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw"},
                      {"/proc/self/cgroup", "0::/pod/app"},
                      {"/sys/fs/cgroup/pod/cpu.max", parent},
                      {"/sys/fs/cgroup/pod/app/cpu.max", own}});
  };
  CHECK(cpus("max 100000", "200000 100000") == 2);
  CHECK(cpus("200000 100000", "800000 100000") == 2);
  CHECK(cpus("max 100000", "150000 100000") == 2);
  CHECK(cpus("max 100000", "1000 100000") == 1);
  CHECK(cpus("max 100000", "12800000 100000") == 64);
  CHECK(cpus("nonsense", "200000 0") == 64);
  CHECK(cpus_with({}) == 64);
}

TEST_CASE("a cgroup v1 quota limits the CPUs, in a container that mounts only its own group") {
  const auto cpus = [](const char* groups, const char* quota) {
    return cpus_with({{"/proc/self/mountinfo",
                       "31 24 0:27 /box /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
                       "32 24 0:28 /box /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct"},
                      {"/proc/self/cgroup", groups},
                      {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", quota},
                      {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  };
  CHECK(cpus("5:cpuset:/other\n4:cpu,cpuacct:/box", "200000") == 2);
  CHECK(cpus("4:cpu,cpuacct:/box", "-1") == 64);
  CHECK(cpus("4:cpu,cpuacct:/other", "200000") == 64);
}

TEST_CASE("a quota is found whatever the locale, and wherever the cgroups are mounted") {
  struct GroupsWithSpaces : std::numpunct<char> {
    char do_thousands_sep() const override { return ' '; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale(), new GroupsWithSpaces));
  CHECK(cpus_with({{"/proc/self/mountinfo", R"(30 24 0:26 /a\134x2d.slice /my\040groups rw - cgroup2 cgroup2 rw)"},
                   {"/proc/self/cgroup", R"(0::/a\x2d.slice/app:1)"},
                   {"/my groups/app:1/cpu.max", "300000 100000"}}) == 3);
  std::locale::global(before);
}

TEST_CASE("a runtime that a thread with one CPU makes has one worker") {
  std::jthread([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    CHECK(sched_setaffinity(0, sizeof mask, &mask) == 0);
    CHECK(Runtime().workers() == 1);
  }).join();
}

std::string thread_name() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

TEST_CASE("workers are named, and each runs the start hook before the constructor returns and the stop hook last") {
  Strings started(2);
  Strings stopped(2);
  {
    const Runtime runtime({.workers = 2,
                           .thread_name = "a-name-too-long-for-linux",
                           .on_thread_start = [&](std::size_t index) { started.at(index) += thread_name(); },
                           .on_thread_stop = [&](std::size_t index) { stopped.at(index) += thread_name(); }});
    CHECK(started == Strings{"a-name-too-lo-0", "a-name-too-lo-1"});
    CHECK(stopped == Strings(2));
  }
  CHECK(stopped == started);
}

TEST_CASE("a start hook's exception comes out of the constructor, and a stop hook's exception goes to the handler") {
  Unhandled unhandled;
  const RuntimeOptions options{
      .workers = 3,
      .on_thread_start =
          [](std::size_t index) {
            if (index == 1) throw std::runtime_error("cannot start");
          },
      .on_thread_stop = [](std::size_t index) { throw std::runtime_error(std::to_string(index)); },
      .on_unhandled_exception = unhandled.handler()};
  CHECK_THROWS_WITH(Runtime{options}, "cannot start");
  CHECK(unhandled.messages() == Strings{"on_thread_stop: 0"});
}

void check_made_before_fork(const std::function<void()>& use) {
  std::string message;
  try {
    use();
  } catch (const UsageError& error) {
    message = error.what();
  }
  CHECK(message.find("made before fork()") != std::string::npos);
}

// qemu-user 7.2 aborts when the child of a fork() starts a thread.
TEST_CASE("after fork the old runtime refuses work in the child, where timers and a new runtime work" *
          doctest::skip(under_qemu)) {
  const ChildResult child = run_in_child([] {
    std::optional<Runtime> old(std::in_place, RuntimeOptions{.workers = 2});
    const Spawner spawner = old->spawner();
    const Gate gate;
    JoinHandle<> waiting = old->spawn(gate.wait());
    gate.block_until_polled();
    Poller poller;
    Sleep inherited = sleep(1h);
    CHECK(poller.poll(inherited).is_pending());
    // A thread that is still starting may hold a lock of a sanitizer's allocator, which the child would inherit.
    block_until_threads_rest("rouse-");

    const pid_t forked = fork();
    if (forked == 0) {
      alarm(seconds_before_a_hang / 2);
      check_made_before_fork([&] { old->spawn(sleep(0s)); });
      check_made_before_fork([&] { spawner.spawn(sleep(0s)); });
      check_made_before_fork([&] { old->run(); });
      check_made_before_fork([&] { old->shutdown(0s); });
      gate.open();
      inherited.reset(1ms);
      block_on(inherited);
      Runtime({.workers = 2}).block_on(sleep(1ms));
      old.reset();
      std::_Exit(EXIT_SUCCESS);
    }
    int status = -1;
    CHECK(waitpid(forked, &status, 0) == forked);
    CHECK(status == 0);
    gate.open();
    block_on(waiting);
    old->block_on(sleep(1ms));
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

}  // namespace
}  // namespace rouse::test
