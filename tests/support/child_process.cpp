// A plain fork() would leave the child with the locks of threads that it does not have, so the program is started anew.
// The child is loaded at another address, so it finds the function to run by its offset from a known function.
#include "support/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include "support/scale.hpp"

namespace rouse::test {
namespace {

constexpr std::string_view body_flag = "--child-body=";

std::uintptr_t anchor() { return reinterpret_cast<std::uintptr_t>(&run_in_child); }

void throw_if(bool failed, int error, const char* call) {
  if (failed) throw std::system_error(error, std::generic_category(), call);
}

pid_t start_child(ChildBody body, int output) {
  std::string program = "/proc/self/exe";
  std::string flag = std::string(body_flag) + std::to_string(reinterpret_cast<std::uintptr_t>(body) - anchor());
  const std::array<char*, 3> arguments{program.data(), flag.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  throw_if(error != 0, error, "posix_spawn");
  return child;
}

std::string read_to_end(int input) {
  std::string text;
  std::array<char, 4096> chunk{};
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(input, chunk.data(), chunk.size()))) {
    throw_if(count < 0, errno, "read");
    text.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return text;
}

}  // namespace

ChildResult run_in_child(ChildBody body) {
  std::array<int, 2> ends{};
  const int piped = pipe2(ends.data(), O_CLOEXEC);
  throw_if(piped != 0, errno, "pipe2");
  const pid_t child = start_child(body, ends[1]);
  close(ends[1]);
  ChildResult result{.output = read_to_end(ends[0])};
  close(ends[0]);

  int status = 0;
  const pid_t ended = TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  throw_if(ended != child, errno, "waitpid");
  result.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return result;
}

ChildBody body_for_this_process(int argc, char** argv) {
  if (argc != 2 || !std::string_view(argv[1]).starts_with(body_flag)) return nullptr;
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  alarm(seconds_before_a_hang / 2);  // before the parent's watchdog, so that the output is seen
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<ChildBody>(anchor() + std::stoull(argv[1] + body_flag.size()));
}

}  // namespace rouse::test
