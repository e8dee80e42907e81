// Passes each connection on to another address, in both directions.
//
// `copy_bidirectional` reads no more until it has written what it holds, so a slow receiver slows the sender down and
// no buffer grows. It passes the end of each direction on as a half-close.
#include "serving.hpp"

namespace {

using namespace std::chrono_literals;

rouse::Task<> forward(rouse::TcpStream client, const std::string& target) {
  rouse::Result<rouse::TcpStream> server = co_await rouse::timeout(10s, rouse::TcpStream::connect(target));
  if (!server) {
    std::cerr << "cannot connect to " + target + ": " + server.error().message() + '\n';
    co_return;
  }
  if (!client.set_no_delay() || !server->set_no_delay()) co_return;
  static_cast<void>(co_await rouse::copy_bidirectional(client, *server));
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
