// `Process`, and what a child inherits.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>

#include "process/fixtures.hpp"

namespace rouse::test {
namespace {

const ProcessOptions both_pipes{.in = Stdio::pipe, .out = Stdio::pipe};

/// Starts a child on the calling thread, and gives its standard output.
Task<std::string> output_of(Command command, ProcessOptions options = {}) {
  options.out = Stdio::pipe;
  Process child = *Process::spawn(command, options);
  std::string text = co_await read_text(child.out());
  const Result<ExitStatus> status = co_await child.wait();
  CHECK(status->success());
  co_return text;
}

std::error_code spawn_error(const Command& command, const ProcessOptions& options = {}) {
  const Result<Process> child = Process::spawn(command, options);
  CHECK(has_no_children());
  return child.error();
}

TEST_CASE("a child's pipes are streams, and shutting its input down ends it") {
  on_each_runtime([](Runtime& runtime) {
    runtime.block_on([]() -> Task<> {
      Result<Process> child = Process::spawn({"cat"}, {.in = Stdio::pipe, .out = Stdio::pipe});
      BufferedReader lines(child->out());
      for (const std::string line : {"one", "two"}) {
        const std::string sent = line + '\n';
        (co_await child->in().write_all(sent)).value();
        const Result<std::string> echoed = co_await lines.read_line();
        CHECK(*echoed == line);
      }
      (co_await shutdown_write(child->in())).value();
      const Result<ExitStatus> status = co_await child->wait();
      CHECK((status->success() && status->code() == 0 && !status->signal()));
      CHECK(has_no_children());
      const Result<ExitStatus> again = co_await child->wait();
      CHECK(again == status);
      CHECK(child->kill().has_value());
    });
  });
}

TEST_CASE("a pipe that is moved out outlives the Process, and a write to a dead child raises no SIGPIPE") {
  Runtime runtime({.workers = 1});
  Process child = *Process::spawn({"echo", "bye"}, both_pipes);
  CHECK(runtime.block_on(child.wait())->success());
  const ChildInput in = std::move(child.in());
  ByteStream out = std::move(child.out());
  child = {};
  CHECK(runtime.block_on(read_text(out)) == "bye\n");
  CHECK(runtime.block_on(in.write_all("anyone?")).error() == std::errc::broken_pipe);
}

TEST_CASE("several tasks wait while another thread sends a signal, and a cancelled wait has no effect") {
  on_each_runtime([](Runtime& runtime) {
    const Process child = *Process::spawn({"cat"}, both_pipes);
    CHECK(runtime.block_on(timeout(1ms, child.wait())).error() == Errc::elapsed);
    std::vector<JoinHandle<Result<ExitStatus>>> waits;
    for (int i = 0; i < 4; ++i) {
      runtime.block_on([&]() -> Task<> {
        Task<Result<ExitStatus>> wait = child.wait();
        const bool waits_now = co_await is_pending_at_first(wait);
        CHECK(waits_now);
        CHECK(Description(wait).entries.back() == "a child process");
        waits.push_back(spawn(std::move(wait)));
      });
    }
    CHECK(child.kill(-1).error() == std::errc::invalid_argument);
    child.kill(SIGTERM).value();
    for (auto& wait : waits) {
      const ExitStatus status = *block_on(wait);
      CHECK((status.signal() == SIGTERM && !status.code() && !status.success()));
    }
  });
}

TEST_CASE("a wait that was woken and then cancelled leaves the status for the next wait, even without a runtime") {
  const Process child = *Process::spawn({"cat"}, both_pipes);
  {
    Runtime runtime({.workers = 1});
    Poller poller;
    Task<Result<ExitStatus>> wait = child.wait();
    runtime.block_on([&]() -> Task<> {
      CHECK(poller.poll(wait).is_pending());
      co_return;
    });
    child.kill().value();
    eventually([&] { return poller.wakes() > 0; });
    CHECK(poller.cancel(wait));
    CHECK(runtime.block_on(child.wait())->signal() == SIGKILL);
  }
  CHECK(block_on(child.wait())->signal() == SIGKILL);
}

TEST_CASE("destroying a Process kills and reaps the child, on any thread, and ends the waits for it") {
  const auto before = count_open_fds();
  static_cast<void>(*Process::spawn({"sleep", "1000"}));
  CHECK(has_no_children());

  const auto destroy_while_waiting = []() -> Task<> {
    Process child = *Process::spawn({"sleep", "1000"}, both_pipes);
    Task<Result<ExitStatus>> wait = child.wait();
    const bool waits_now = co_await is_pending_at_first(wait);
    child = {};
    CHECK((waits_now && has_no_children()));
    const Result<ExitStatus> status = co_await wait;
    CHECK(status->signal() == SIGKILL);
  };
  on_each_runtime([&](Runtime& runtime) {
    runtime.block_on(destroy_while_waiting);
    runtime.block_on(fiber([&] { run_step_by_step(destroy_while_waiting); }));
  });
  LocalRuntime().block_on(destroy_while_waiting);
  CHECK(count_open_fds() == before);
}

TEST_CASE("the child of a fork() leaves its parent's Process alone") {
  const ChildResult result = run_in_child([] {
    Process child = *Process::spawn({"cat"}, both_pipes);
    const pid_t forked = fork();
    if (forked == 0) {
      child = {};
      _exit(0);
    }
    CHECK(waitpid(forked, nullptr, 0) == forked);
    child.in().close();
    CHECK(Runtime({.workers = 1}).block_on(child.wait())->success());
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

// qemu-user's vfork() shares no memory, so posix_spawn() cannot report that an exec has failed.
TEST_CASE("a command that cannot start says why, and leaves no child and no descriptor" * doctest::skip(under_qemu)) {
  const ScratchFolder folder;
  const std::string plain_file = make_file(folder / "plain", "");
  const auto before = count_open_fds();

  CHECK(spawn_error({"rouse-no-such-program"}, both_pipes) == Errc::no_such_program);
  CHECK(spawn_error({folder / "missing"}) == std::errc::no_such_file_or_directory);
  CHECK(spawn_error({plain_file + "/below"}) == Errc::no_such_program);
  CHECK(spawn_error({make_file(folder / "orphan", "#!/no/such/interpreter\n", 0755)}) == Errc::no_such_program);
  CHECK(spawn_error({"true"}, {.directory = folder / "missing"}) == Errc::no_such_directory);
  CHECK(spawn_error({"true"}, {.directory = plain_file}) == Errc::no_such_directory);
  CHECK(spawn_error({plain_file}) == std::errc::permission_denied);
  CHECK(spawn_error({"true", std::string(200'000, 'x')}) == std::errc::argument_list_too_long);

  const std::string with_nul("a\0b", 3);
  CHECK(spawn_error({}) == Errc::empty_command);
  CHECK(spawn_error({""}) == std::errc::invalid_argument);
  CHECK(spawn_error({"echo", with_nul}) == Errc::nul_in_command);
  CHECK(spawn_error({"true"}, {.directory = with_nul}) == Errc::nul_in_command);
  CHECK(spawn_error({"true"}, {.environment = {"A=" + with_nul}}) == Errc::nul_in_command);
  CHECK(spawn_error({"true"}, {.environment = {"=value"}}) == Errc::unnamed_variable);
  CHECK(count_open_fds() == before);
}

// qemu-user's vfork() shares no memory, so posix_spawn() cannot report that an exec has failed.
TEST_CASE("a script without #! is not given to a shell" * doctest::skip(under_qemu)) {
  const ScratchFolder folder;
  CHECK(spawn_error({make_file(folder / "script", "exit 0\n", 0755)}) == std::errc::executable_format_error);
}

TEST_CASE("misuse of a Process throws") {
  Process child = *Process::spawn({"true"});
  CHECK_MISUSE(child.out(), "Stdio::pipe");
  const Process moved = std::move(child);
  CHECK(moved.id() > 0);
  CHECK_MISUSE(static_cast<void>(child.kill()), "moved from");
  CHECK_MISUSE(simulate({}, [&] { return moved.wait(); }).value(), "simulation");
  CHECK_MISUSE(simulate({}, [] { return output_of({"true"}); }), "simulation");
}

TEST_CASE("arguments, the directory and the environment reach the child unchanged") {
  const ScratchFolder folder;
  make_file(folder / "here", "#!/bin/sh\npwd -P\n", 0755);
  Runtime runtime({.workers = 1});
  const auto output = [&](Command command, const ProcessOptions& options = {}) {
    return runtime.block_on(output_of(std::move(command), options));
  };
  CHECK(output({"printf", "[%s]", "a b", "", "$HOME", "*", "; exit 1", "'\"\n"}) ==
        "[a b][][$HOME][*][; exit 1]['\"\n]");
  CHECK(output(Strings{"echo", "from", "a vector"}) == "from a vector\n");
  CHECK(output({std::filesystem::path("./here")}, {.directory = folder / "."}) ==
        std::filesystem::canonical(folder / ".").string() + '\n');
  CHECK(output({"cat"}, {.in = Stdio::null}).empty());
  CHECK(output({"readlink", "/proc/self/fd/2"}, {.err = Stdio::null}) == "/dev/null\n");

  CHECK(output({"env"}, {.environment = {"A=1", "AB=x=y", "C=", "A=2", "D=3", "D"}, .clear_environment = true}) ==
        "AB=x=y\nC=\nA=2\n");
  const Strings changes{"PATH=/nowhere", "RC_PARAMS"};
  CHECK(output({"sh", "-c", "echo $PATH ${RC_PARAMS-unset}"}, {.environment = changes}) == "/nowhere unset\n");
  CHECK(output({"sh", "-c", "echo ${RC_PARAMS+set}"}, {.environment = {"A=1"}}) == "set\n");
}

TEST_CASE("the search of the PATH passes over what cannot be run") {
  const ChildResult result = run_in_child([] {
    const ScratchFolder folder;
    for (const char* name : {"locked", "first", "first/both", "second"})
      std::filesystem::create_directory(folder / name);
    std::filesystem::permissions(folder / ".", static_cast<std::filesystem::perms>(0755));
    make_file(folder / "first/tool", "");
    make_file(folder / "first/text", "");
    for (const char* name : {"second/tool", "second/both", "own"})
      make_file(folder / name, "#!/bin/sh\necho ran\n", 0755);
    const std::string path = folder / "locked:" + folder / "first:" + folder / "second:";
    setenv("PATH", path.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)

    LocalRuntime local;
    CHECK(local.block_on(output_of({"tool"})) == "ran\n");
    CHECK(local.block_on(output_of({"both"})) == "ran\n");
    CHECK(local.block_on(output_of({"own"}, {.directory = folder / "."})) == "ran\n");
    CHECK(spawn_error({"text"}) == std::errc::permission_denied);
    std::filesystem::permissions(folder / "locked", std::filesystem::perms::none);
    {
      const WithoutRootsAccess as_a_user;
      CHECK(spawn_error({"missing"}) == Errc::no_such_program);
    }
    std::filesystem::remove(folder / "locked");
    unsetenv("PATH");  // NOLINT(concurrency-mt-unsafe)
    CHECK(local.block_on(output_of({"echo"})) == "\n");
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

TEST_CASE("a child inherits no descriptor, no blocked or ignored signal, and no non-blocking pipe") {
  const ChildResult result = run_in_child([] {
    const OwnedFd leaky(fcntl(STDERR_FILENO, F_DUPFD, 50));
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    std::signal(SIGPIPE, SIG_IGN);

    Runtime runtime({.workers = 1});
    // `ls` itself opens the fourth descriptor.
    CHECK(runtime.block_on(output_of({"ls", "/proc/self/fd"}, both_pipes)) == "0\n1\n2\n3\n");
    CHECK(runtime.block_on(output_of({"sed", "-n", "/^Sig[BI]/s/0*$//p", "/proc/self/status"})) ==
          "SigBlk:\t\nSigIgn:\t\n");
    const Command flags{"sed", "-n", "s/^flags:\t//p", "/proc/self/fdinfo/0", "/proc/self/fdinfo/1"};
    CHECK(runtime.block_on(output_of(flags, both_pipes)) == "00\n01\n");
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

TEST_CASE("a child has neither the CPU nor the priority of the worker that starts it") {
  const Command settings{"sh", "-c", "grep Cpus_allowed_list /proc/self/status; nice"};
  const std::string expected = LocalRuntime().block_on(output_of(settings));
  for (const int niceness : {0, 5}) {
    const auto lower_priority = [=](std::size_t) {
      setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + niceness);
    };
    Runtime runtime({.workers = 1, .on_thread_start = lower_priority, .pin_workers = true});
    runtime.block_on([&]() -> Task<> {
      const std::string seen = co_await output_of(settings);
      CHECK(seen == expected);
      cpu_set_t cpus;
      CHECK((sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1));
    });
  }
}

TEST_CASE("children work in a process whose standard streams are closed") {
  const ChildResult result = run_in_child([] {
    const int report = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    for (const int fd : {0, 1, 2}) close(fd);
    std::string echoed;
    std::string inherited;
    {
      Process child = *Process::spawn({"cat"}, {.in = Stdio::pipe, .out = Stdio::pipe, .directory = "/"});
      for (const int fd : {0, 1, 2}) CHECK(fcntl(fd, F_GETFD) < 0);
      Runtime runtime({.workers = 1});
      runtime.block_on(child.in().write_all("echo")).value();
      echoed = runtime.block_on(read_text(child.out(), 4));
      // By now the runtime's own descriptors have taken the first numbers.
      CHECK(fcntl(0, F_GETFD) == FD_CLOEXEC);
      inherited = runtime.block_on(output_of({"readlink", "/proc/self/fd/0", "/proc/self/fd/2"}));
    }
    dup2(report, STDERR_FILENO);
    CHECK(echoed == "echo");
    CHECK(inherited == "/dev/null\n/dev/null\n");
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

TEST_CASE("a host that reaps the child, or ignores SIGCHLD, gets an error that says so") {
  const ChildResult result = run_in_child([] {
    Runtime runtime({.workers = 1});
    const Process reaped = *Process::spawn({"true"});
    CHECK(::wait(nullptr) == reaped.id());
    CHECK(reaped.kill().has_value());
    CHECK(runtime.block_on(reaped.wait()).error() == Errc::reaped_elsewhere);

    std::signal(SIGCHLD, SIG_IGN);
    // Some of these children are gone before their pidfd is opened.
    for (int i = 0; i < 50; ++i) CHECK(runtime.block_on(run_process({"true"})).error() == std::errc::no_child_process);
    static_cast<void>(*Process::spawn({"sleep", "1000"}));
    CHECK(has_no_children());
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

TEST_CASE("at the limit of descriptors a spawn either works, or fails before the program has run") {
  const ChildResult result = run_in_child([] {
    const auto before = count_open_fds();
    // UBSan needs descriptors of its own when it first checks a type, so these two lines use the types first.
    CHECK(Process::spawn({"true"}, both_pipes)->id() > 0);
    CHECK(std::error_code(EMFILE, std::system_category()) != std::errc::not_a_directory);
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    int failures = 0;
    for (rlim_t most = 3;; ++most, ++failures) {
      const rlimit lowered{most, limit.rlim_max};
      setrlimit(RLIMIT_NOFILE, &lowered);
      const Result<Process> child = Process::spawn({"cat"}, {.in = Stdio::pipe, .err = Stdio::null, .directory = "/"});
      setrlimit(RLIMIT_NOFILE, &limit);
      if (child) break;
      CHECK(child.error() == std::errc::too_many_files_open);
      CHECK((has_no_children() && count_open_fds() == before));
    }
    CHECK(failures >= 5);
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

/// Makes `pidfd_open` fail on this thread, for every process except `spared`.
void refuse_pidfds(int error, pid_t spared) {
  std::array<sock_filter, 6> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(spared), 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | static_cast<unsigned>(error)),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{rules.size(), rules.data()};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

// qemu-user has no seccomp.
TEST_CASE("a child whose pidfd cannot be opened is not left running" * doctest::skip(under_qemu)) {
  const ChildResult result = run_in_child([] {
    refuse_pidfds(ENOMEM, getpid());
    CHECK(spawn_error({"sleep", "1000"}) == std::errc::not_enough_memory);
    // Without pidfds the call fails before it has even looked for the program.
    refuse_pidfds(ENOSYS, 0);
    CHECK(spawn_error({"rouse-no-such-program"}) == std::errc::function_not_supported);
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

}  // namespace
}  // namespace rouse::test
