// One Beast HTTP server, on rouse and on Asio's own io_context. `side-by-side` loads each with wrk.
//
// Asio gets its fastest configuration: callbacks, executors that are not type-erased, and no strands. With
// `--on asio`, each thread has an io_context of its own and a share of the connections. With `--on asio-shared`, the
// threads run one io_context, which balances the load as rouse does.
#include <CLI/CLI.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <deque>
#include <iostream>
#include <memory>
#include <thread>

#include <rouse/asio.hpp>
#include <rouse/rouse.hpp>

namespace {

namespace net = boost::asio;
namespace web = boost::beast::http;
using Request = web::request<web::string_body>;
using Response = web::response<web::string_body>;

Response answer(const Request& request) {
  Response response(web::status::ok, request.version(), "Hello, world!\n");
  response.set(web::field::content_type, "text/plain");
  response.keep_alive(request.keep_alive());
  response.prepare_payload();
  return response;
}

rouse::Task<> converse(rouse::TcpStream peer) {
  peer.set_no_delay().value();
  rouse::AsioStream stream(std::move(peer));
  boost::beast::flat_buffer input;
  for (;;) {
    Request request;
    const rouse::Result<std::size_t> read = co_await web::async_read(stream, input, request, rouse::asio_token);
    if (!read) co_return;
    Response response = answer(request);
    const rouse::Result<std::size_t> written = co_await web::async_write(stream, response, rouse::asio_token);
    if (!written || !response.keep_alive()) co_return;
  }
}

rouse::Task<> accept_on_rouse(std::uint16_t port) {
  const rouse::TcpListener listener = *rouse::TcpListener::bind("127.0.0.1:" + std::to_string(port));
  std::cout << "listening on " << listener.local_address() << '\n' << std::flush;
  for (;;) rouse::spawn(converse(*co_await listener.accept()));
}

using Socket = net::basic_stream_socket<net::ip::tcp, net::io_context::executor_type>;

/// Each handler owns the session, and only one handler exists at a time.
struct Session {
  using Owner = std::unique_ptr<Session>;

  static void read(Owner self) {
    Session& session = *self;
    session.request = {};
    web::async_read(session.socket, session.input, session.request,
                    [self = std::move(self)](boost::system::error_code error, std::size_t) mutable {
                      if (!error) write(std::move(self));
                    });
  }

  static void write(Owner self) {
    Session& session = *self;
    session.response = answer(session.request);
    web::async_write(session.socket, session.response,
                     [self = std::move(self)](boost::system::error_code error, std::size_t) mutable {
                       if (!error && self->response.keep_alive()) read(std::move(self));
                     });
  }

  Socket socket;
  boost::beast::flat_buffer input = {};
  Request request = {};
  Response response = {};
};

void accept_on_asio(std::uint16_t port, std::size_t threads, std::size_t context_count) {
  std::deque<net::io_context> contexts;
  for (std::size_t i = 0; i < context_count; ++i) contexts.emplace_back(static_cast<int>(threads / context_count));
  std::deque<std::jthread> running;
  for (std::size_t i = 0; i < threads; ++i) {
    running.emplace_back(
        [work = net::make_work_guard(contexts[i % context_count])] { work.get_executor().context().run(); });
  }
  net::ip::tcp::acceptor listener(contexts.front(), {net::ip::address_v4::loopback(), port});
  std::cout << "listening on " << listener.local_endpoint() << '\n' << std::flush;
  for (std::size_t count = 0;; ++count) {
    Socket peer = listener.accept(contexts[count % context_count]);
    peer.set_option(net::ip::tcp::no_delay(true));
    Session::read(std::make_unique<Session>(Session{std::move(peer)}));
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string on = "rouse";
  std::uint16_t port = 0;
  std::size_t workers = 1;
  CLI::App app("A Beast HTTP server, on rouse or on Asio.");
  app.add_option("--on", on)->check(CLI::IsMember({"rouse", "asio", "asio-shared"}));
  app.add_option("--port", port);
  app.add_option("--workers", workers)->check(CLI::Range(std::size_t{1}, rouse::RuntimeOptions::most_workers));
  CLI11_PARSE(app, argc, argv);

  if (on == "rouse") {
    rouse::Runtime({.workers = workers}).block_on(accept_on_rouse(port));
  } else {
    accept_on_asio(port, workers, on == "asio" ? workers : 1);
  }
}
