// The example's HTTP handler on Boost.Asio, for comparison under wrk. As in the example, each wait has a deadline.
#include <CLI/CLI.hpp>
#include <iostream>
#include <thread>
#include <utility>

// Boost 1.74 uses std::exchange without including <utility>, so that header comes first.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>

#include "http/conversation.hpp"

namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

asio::awaitable<void> serve(tcp::socket peer, const http::Site& site) {
  peer.set_option(tcp::no_delay(true));
  boost::beast::tcp_stream stream(std::move(peer));
  boost::beast::flat_buffer input;
  for (http::Conversation conversation(site); !conversation.is_over();) {
    stream.expires_after(30s);
    std::string output;
    input.consume(conversation.feed({static_cast<const char*>(input.data().data()), input.size()}, output));
    if (output.empty()) {
      const std::size_t count = co_await stream.async_read_some(input.prepare(512), asio::use_awaitable);
      input.commit(count);
    } else {
      co_await asio::async_write(stream, asio::buffer(output), asio::use_awaitable);
    }
  }
}

asio::awaitable<void> accept_loop(tcp::acceptor& listener, asio::io_context& context, bool needs_strands) {
  for (const http::Site site;;) {
    asio::any_io_executor executor = context.get_executor();
    if (needs_strands) executor = asio::make_strand(context);
    tcp::socket peer(executor);
    co_await listener.async_accept(peer, asio::use_awaitable);
    asio::co_spawn(executor, serve(std::move(peer), site), asio::detached);
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::uint16_t port = 0;
  int workers = 1;
  CLI::App app("The example's HTTP handler on Boost.Asio.");
  app.add_option("--port", port);
  app.add_option("--workers", workers)->check(CLI::Range(1, 4096));
  CLI11_PARSE(app, argc, argv);

  asio::io_context context(workers);
  tcp::acceptor listener(context, {asio::ip::address_v4::loopback(), port});
  std::cout << "listening on " << listener.local_endpoint() << '\n' << std::flush;
  asio::co_spawn(context, accept_loop(listener, context, workers > 1), asio::detached);
  std::vector<std::jthread> threads(workers);
  for (std::jthread& thread : threads) thread = std::jthread([&] { context.run(); });
}
