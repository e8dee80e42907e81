// Passes each connection on to another address, in both directions.
//
// `copy` reads no more until it has written what it holds, so a slow receiver slows the sender down and no buffer
// grows.
#include "serving.hpp"

namespace {

using namespace std::chrono_literals;

/// Copies one direction, and passes its end on as a half-close. A failure closes both sockets, after a second in which
/// the other direction can pass on a last answer.
rouse::Task<> relay(rouse::TcpStream& from, rouse::TcpStream& to) {
  const rouse::Result<std::uint64_t> copied = co_await rouse::copy(from, to);
  if (to.shutdown_write() && copied) co_return;
  co_await rouse::sleep(1s);
  from.close();
  to.close();
}

rouse::Task<> forward(rouse::TcpStream client, const std::string& target) {
  rouse::Result<rouse::TcpStream> server = co_await rouse::timeout(10s, rouse::TcpStream::connect(target));
  if (!server) {
    std::cerr << "cannot connect to " + target + ": " + server.error().message() + '\n';
    co_return;
  }
  if (!client.set_no_delay() || !server->set_no_delay()) co_return;
  co_await rouse::join(relay(client, *server), relay(*server, client));
}

}  // namespace

int main(int argc, char** argv) {
  serving::Options options;
  std::string target;
  CLI::App app("A TCP proxy. On SIGTERM it stops accepting, and gives its connections ten seconds to end.");
  options.add_to(app);
  app.add_option("--to", target, "HOST:PORT")->required();
  CLI11_PARSE(app, argc, argv);

  rouse::Runtime runtime({.workers = options.workers});
  if (const auto addresses = runtime.block_on(rouse::resolve(target)); !addresses) {
    std::cerr << "--to " << target << ": " << addresses.error().message() << '\n';
    return EXIT_FAILURE;
  }
  return serving::run(
      runtime, options,
      {.serve = [&](rouse::TcpStream client) { return forward(std::move(client), target); }, .grace = 10s});
}
