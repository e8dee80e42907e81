// Each call that would reach the real world from a simulation. The tests of Curl and of Asio have their own.
#include <unistd.h>

#include <array>
#include <functional>
#include <vector>

#include <rouse/rouse.hpp>

#include "sim/seeds.hpp"

namespace rouse::test::real_world {
namespace {

struct Refusal {
  const char* name;
  std::function<void()> call;
};

template <class T>
void discard(const T&) {}

TEST_CASE("a call that would reach the real world is refused by name") {
  Runtime runtime({.workers = 1});
  const Process child = Process::spawn({"true"}).value();
  const TcpListener listener = TcpListener::bind("127.0.0.1:0").value();
  const UdpSocket datagrams = UdpSocket::bind("127.0.0.1:0").value();
  const auto pair = UnixStream::pair().value();
  const StandardInput input = standard_input();
  const Spawner spawner = runtime.spawner();
  std::array<char, 1> buffer{};

  const std::vector<Refusal> refusals{
      {"a child process", [] { discard(Process::spawn({"true"})); }},
      {"a child process", [] { discard(wait(run_process({"true"}))); }},
      {"a child process", [&] { discard(wait(child.wait())); }},
      {"a child process", [&] { discard(child.kill()); }},
      {"standard input", [] { standard_input(); }},
      {"standard input", [&] { discard(wait(input.read(buffer))); }},
      {"AsyncFd", [] { AsyncFd(-1); }},
      {"a Unix-domain socket", [] { discard(UnixStream::pair()); }},
      {"a Unix-domain socket", [] { discard(wait(UnixStream::connect(""))); }},
      {"a Unix-domain socket", [] { discard(UnixListener::bind("")); }},
      {"a Unix-domain socket", [] { discard(UnixDatagram::bind("")); }},
      {"a Unix-domain socket", [] { discard(UnixDatagram::unbound()); }},
      {"a Unix-domain socket", [] { discard(UnixDatagram::pair()); }},
      {"an adopted socket", [] { discard(TcpStream::adopt(OwnedFd())); }},
      {"an adopted socket", [] { discard(TcpListener::adopt(OwnedFd())); }},
      {"an adopted socket", [] { discard(UdpSocket::adopt(OwnedFd())); }},
      {"an adopted socket", [] { discard(UnixStream::adopt(OwnedFd())); }},
      {"an adopted socket", [] { discard(UnixListener::adopt(OwnedFd())); }},
      {"an adopted socket", [] { discard(UnixDatagram::adopt(OwnedFd())); }},
      {"a socket from outside", [&] { discard(wait(listener.accept())); }},
      {"a socket from outside", [&] { discard(wait(datagrams.send_to("x", datagrams.local_address()))); }},
      {"a socket from outside", [&] { discard(wait(pair.first.write("x"))); }},
      {"a socket from outside", [&] { discard(wait(pair.first.read(buffer))); }},
      {"a Runtime", [] { Runtime(); }},
      {"a Runtime", [] { LocalRuntime(); }},
      {"a Runtime", [&] { runtime.spawn(yield_now()); }},
      {"a Runtime", [&] { discard(runtime.spawner()); }},
      {"a Runtime", [&] { discard(runtime.dump()); }},
      {"a Runtime", [&] { runtime.start_tracing(); }},
      {"Runtime::shutdown()", [&] { runtime.shutdown(1s); }},
      {"steady_clock", [] { wait(sleep_until(std::chrono::steady_clock::now())); }},
      {"a Runtime", [&] { spawner.spawn(yield_now()); }},
  };
  for (const Refusal& refusal : refusals) {
    const auto row = &refusal - refusals.data();
    CAPTURE(row);
    CHECK_MISUSE(simulate(1, fiber([&] { refusal.call(); })), refusal.name);
  }
}

TEST_CASE("a simulated program can log, and a closed stream does not change its run") {
  const ChildResult child = run_in_child([] {
    const auto log = []() -> Task<> {
      const Clock::time_point start = Clock::now();
      const Result<void> out = co_await standard_output().write_all("to out, ");
      const Result<void> error = co_await standard_error().write_all("to error");
      CHECK((out && error && Clock::now() == start));
    };
    simulate(1, log);
    close(STDOUT_FILENO);
    simulate(1, log);
  });
  CHECK((child.succeeded() && child.printed("to out, to errorto error")));
}

}  // namespace
}  // namespace rouse::test::real_world
