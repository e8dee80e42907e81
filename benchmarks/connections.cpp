// What an idle connection costs a server, with the clients in a second process.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "workloads/workloads.hpp"

namespace {

rouse::Task<> echo_lines(rouse::TcpStream peer) {
  rouse::BufferedReader reader(std::move(peer));
  for (;;) {
    rouse::Result<std::string> line = co_await reader.read_until('\n');
    if (!line) co_return;
    (co_await reader.stream().write_all(*line)).value();
  }
}

rouse::Task<> serve(const rouse::TcpListener& listener, std::size_t connections) {
  for (; connections > 0; --connections) rouse::spawn(echo_lines(*co_await listener.accept()));
}

/// Opens all the connections, and only then makes a round trip on each.
rouse::Task<bool> visit(rouse::SocketAddress address, std::size_t connections) {
  std::vector<rouse::TcpStream> streams;
  while (streams.size() < connections) streams.push_back(*co_await rouse::TcpStream::connect(address));
  for (const rouse::TcpStream& stream : streams) {
    std::string answer(5, ' ');
    (co_await stream.write_all("ping\n")).value();
    (co_await stream.read_exact(answer)).value();
    if (answer != "ping\n") co_return false;
  }
  co_return true;
}

}  // namespace

int main(int argc, char** argv) {
  std::size_t connections = 10'000;
  CLI::App app("Measures the memory of an idle connection: its socket, its task and a buffered reader.");
  app.add_option("connections", connections)->check(CLI::Range(1, 20'000));
  CLI11_PARSE(app, argc, argv);

  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  open_files.rlim_cur = open_files.rlim_max;
  if (open_files.rlim_max < connections + 100 || setrlimit(RLIMIT_NOFILE, &open_files) != 0) {
    fmt::print(stderr, "The limit of {} open files is too low.\n", open_files.rlim_max);
    return EXIT_FAILURE;
  }
  const rouse::TcpListener listener = *rouse::TcpListener::bind("127.0.0.1:0");
  const pid_t clients = fork();
  if (clients == 0)
    return rouse::Runtime({.workers = 1}).block_on(visit(listener.local_address(), connections)) ? 0 : 1;

  rouse::Runtime runtime;
  const double before = workloads::peak_resident_bytes();
  runtime.spawn(serve(listener, connections));
  int status = 0;
  if (clients < 0 || waitpid(clients, &status, 0) != clients || status != 0) {
    fmt::print(stderr, "The clients failed.\n");
    return EXIT_FAILURE;
  }
  fmt::print("{} connections at once, {:.0f} bytes each\n", connections,
             (workloads::peak_resident_bytes() - before) / static_cast<double>(connections));
}
