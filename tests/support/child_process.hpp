// For tests of what ends a process, writes to stderr, or needs a process to itself.
#pragma once

#include <csignal>
#include <cstdlib>
#include <string>
#include <string_view>

namespace rouse::test {

using ChildBody = void (*)();

struct ChildResult {
  int exit_code = 0;   ///< 128 plus the signal's number if a signal ended the child, as in a shell.
  std::string output;  ///< Both stdout and stderr.

  bool succeeded() const noexcept { return exit_code == 0; }
  bool printed(std::string_view text) const noexcept { return output.find(text) != std::string::npos; }
  bool aborted_with(std::string_view text) const noexcept { return exit_code == 128 + SIGABRT && printed(text); }
};

/// Runs `body` in a fresh copy of this program, which has no other thread. A `CHECK` that fails there makes the child
/// exit with 1; the `CHECK_THROWS` family does not work there.
ChildResult run_in_child(ChildBody body);

/// For a child that calls `exit()` in an awkward place. The code tells that call from any other end of the child.
[[noreturn]] inline void exit_with_3() { std::exit(3); }  // NOLINT(concurrency-mt-unsafe)

/// Returns the function that `main` must run in place of the tests, or null unless `run_in_child` started this process.
ChildBody body_for_this_process(int argc, char** argv);

}  // namespace rouse::test
