// An RPC client with a pool of connections, deadlines and retries, tested together with its server under network
// faults. Neither knows about the simulator: main() also runs the same code on real sockets.
#include <chrono>
#include <cstdio>
#include <set>
#include <stdexcept>
#include <string>

#include <rouse/rouse.hpp>

namespace {

using namespace std::chrono_literals;
using rouse::Result;
using rouse::Task;

/// Takes payments, one id on each line. A retry has the same id, so the server answers again but charges only once.
class Server {
 public:
  Task<> run(rouse::TcpListener listener) {
    co_await rouse::scope([&](rouse::Scope& connections) -> Task<> {
      for (;;) {
        Result<rouse::TcpStream> peer = co_await listener.accept();
        if (peer) connections.spawn(serve(*std::move(peer)));
      }
    });
  }

  rouse::Mutex<std::set<std::string>> taken{std::set<std::string>()};

 private:
  Task<> serve(rouse::TcpStream peer) {
    rouse::BufferedReader reader(peer);
    for (;;) {
      // If the client gives up in the middle of a line, read_line() would return that part as the stream's last line.
      // read_until() fails instead.
      const Result<std::string> id = co_await reader.read_until('\n');
      if (!id) co_return;
      (co_await taken.lock())->insert(*id);
      const std::string answer = "paid " + *id;
      const Result<void> sent = co_await peer.write_all(answer);
      if (!sent) co_return;
    }
  }
};

class Client {
 public:
  Client(rouse::SocketAddress server, std::size_t connections)
      : pool_({.limit = connections}, [server] { return connect(server); }) {}

  Task<Result<std::string>> call(std::string request) {
    // A connection goes back to the pool only after a whole exchange. After a failure, a timeout or a cancellation the
    // pool closes the connection. Otherwise the next call could read this call's answer.
    const auto use = [&](Connection& connection) { return exchange(connection, request); };
    const auto attempt = [&] { return rouse::timeout(5s, pool_.with(use)); };
    co_return co_await rouse::retry({.attempts = 12, .initial_delay = 10ms}, attempt);
  }

 private:
  using Connection = rouse::BufferedReader<rouse::TcpStream>;

  static Task<Result<Connection>> connect(rouse::SocketAddress server) {
    Result<rouse::TcpStream> stream = co_await rouse::TcpStream::connect(server);
    if (!stream) co_return stream.error();
    co_return Connection(*std::move(stream));
  }

  static Task<Result<std::string>> exchange(Connection& connection, const std::string& request) {
    const Result<void> sent = co_await connection.stream().write_all(request);
    if (!sent) co_return sent.error();
    co_return co_await connection.read_until('\n');
  }

  rouse::ConnectionPool<Connection> pool_;
};

Task<> pay(Client& client, Server& server, int number) {
  const std::string id = "order-" + std::to_string(number) + '\n';
  const Result<std::string> answer = co_await client.call(id);
  if (answer.value() != "paid " + id) throw std::logic_error("the answer is to another request: " + *answer);
  const auto taken = co_await server.taken.lock();
  if (!taken->contains(id)) throw std::logic_error("a payment was confirmed but not taken");
}

Task<> test_payments() {
  Server server;
  rouse::TcpListener listener = *rouse::TcpListener::bind("localhost:0");
  Client client(listener.local_address(), 2);
  const auto pay_all = [&]() -> Task<> {
    static_cast<void>(co_await rouse::under_test(pay(client, server, 0)));  // the pool must survive its cancellation
    co_await rouse::parallel_for(1, 6, [&](int number) { return pay(client, server, number); });
  };
  co_await rouse::race(server.run(std::move(listener)), pay_all());

  const auto taken = co_await server.taken.lock();
  if (taken->size() > 6) throw std::logic_error("a payment was taken that nobody made");
}

}  // namespace

int main() {
  rouse::Runtime({.workers = 2}).block_on(test_payments);

  const rouse::SimOptions faults{.spurious_polls = true, .network = {.refusals = 0.1, .stalls = 0.05, .resets = 0.05}};
  for (const bool cancels : {false, true}) {
    const auto start = std::chrono::steady_clock::now();
    const rouse::Explored explored = rouse::explore(
        test_payments, {.seeds = cancels ? 20U : 500U, .cancel_at_each_wait = cancels, .simulation = faults});
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    std::printf("%zu seeds, %zu runs and %zu polls passed, at %.0f runs a second\n", explored.seeds, explored.runs,
                explored.steps, static_cast<double>(explored.runs) / took.count());
  }
}
