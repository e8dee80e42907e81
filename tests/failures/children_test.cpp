// Child processes and standard streams, with each allocation and thread start failing in turn.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "failures/faults.hpp"
#include "io/system.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults in child processes, of which none is left behind") {
  // `run_process` calls `spawn`, `kill` and `wait`.
  check_under_faults([](Witness&) -> Task<bool> {
    const Result<ProcessOutput> done = co_await run_process({"/bin/cat"}, {.input = "text", .clear_environment = true});
    co_return done->out == "text";
  });
  check_under_faults([](Witness&) -> Task<bool> {
    const Result<Process> destroyed = Process::spawn({"sleep", "1000"}, {.directory = "/", .environment = {"A=1"}});
    co_return destroyed->id() > 0;
  });
  CHECK((waitpid(-1, nullptr, WNOHANG) < 0 && errno == ECHILD));
}

TEST_CASE("faults in standard streams") {
  const detail::OwnedFd saved(dup(STDIN_FILENO));
  const detail::OwnedFd zeros(open("/dev/zero", O_RDONLY));
  dup2(zeros.get(), STDIN_FILENO);
  check_under_faults([](Witness&) -> Task<bool> {
    std::array<char, 4> buffer{'x'};
    (co_await standard_input().read_exact(buffer)).value();
    (co_await standard_output().write_all("")).value();
    (co_await standard_error().write_all("")).value();
    co_return buffer[0] == '\0';
  });
  dup2(saved.get(), STDIN_FILENO);
}

}  // namespace
}  // namespace rouse::test
