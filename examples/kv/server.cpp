// A key-value server that speaks Redis's protocol, with pipelining, an append-only file, TLS and a graceful shutdown.
//
// A connection reads no further while its replies wait, so under overload the queue stays in the clients. It may be
// cancelled at any await, because its reader, its writer and its inbox lose nothing when that happens.
#include "../serving.hpp"
#include "store.hpp"

namespace kv {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t longest_request = std::size_t{4} << 20;
static_assert(2 * longest_request <= Inbox::limit, "an empty inbox must have room for any message");
/// A connection sends its replies when it has no more requests, or has gathered this many bytes.
constexpr std::size_t most_gathered = std::size_t{64} << 10;

template <class Peer>
class Connection {
 public:
  Connection(Peer& peer, Store& store, Log& log) : peer_(peer), store_(store), log_(log) {}

  /// The closing comes first, so that a client that has been dropped gets no more of its inbox.
  rouse::Task<> run() {
    co_await rouse::finally(rouse::select_biased(client_.inbox.sender.closed(), converse()), finish());
  }

 private:
  using Received = std::optional<rouse::Result<resp::Request>>;

  rouse::Task<> converse() {
    while (Received request = co_await reply_and_wait()) {
      // Pipelined requests share one commit and one write.
      for (; request; request = replies_.buffered() < most_gathered ? requests_.try_next() : std::nullopt) {
        bool goes_on = execute(*request);
        if (client_.blocks_for) goes_on = co_await block(*std::exchange(client_.blocks_for, {}));
        if (!goes_on) co_return;
      }
    }
  }

  /// Sends the replies, and then waits for a request. A subscriber gets its messages meanwhile.
  rouse::Task<Received> reply_and_wait() {
    for (;;) {
      const bool is_sent = co_await send_replies();
      if (!is_sent) co_return std::nullopt;
      // If each publisher used up its budget before a subscriber had its turn, a burst would overflow the inbox.
      if (std::exchange(client_.has_published, false)) co_await rouse::yield_now();
      co_await rouse::yield_if_due();
      if (!client_.is_subscribed) co_return co_await requests_.next();
      auto event = co_await rouse::select(requests_.next(), client_.inbox.receiver.recv());
      if (event.index() == 0) co_return std::get<0>(std::move(event));
      if (std::get<1>(event)) reply(*std::get<1>(event)->reply);
      reply(client_.inbox.take());
    }
  }

  /// Returns false if the connection must end.
  bool execute(rouse::Result<resp::Request>& request) {
    if (!request) {
      refuse(request.error());
      return false;
    }
    if (client_.is_subscribed) reply(client_.inbox.take());  // A pong must not overtake an earlier message.
    reply(store_.execute(*request, client_));
    return !client_.has_quit;
  }

  /// Queues the reply of a BLPOP that has to wait.
  rouse::Task<bool> block(rouse::Duration limit) {
    const bool is_sent = co_await send_replies();
    if (!is_sent) co_return false;
    const auto event =
        co_await rouse::select_biased(client_.inbox.receiver.recv(), rouse::sleep(limit), client_leaves());
    // An element may arrive until the store has forgotten the client, and must not be lost.
    store_.forget(client_);
    if (event.index() == 0 && std::get<0>(event)) reply(*std::get<0>(event)->reply);
    reply(client_.inbox.take());
    if (event.index() == 1 && replies_.buffered() == 0) reply(resp::null_array);
    if (event.index() == 2 && std::get<2>(event)) refuse(std::get<2>(event));
    co_return event.index() != 2;
  }

  /// Reads ahead, and keeps the requests for later. Gives an error if they pass the limit, or the connection breaks.
  rouse::Task<std::error_code> client_leaves() {
    rouse::Result<std::size_t> count = 1U;
    while (count.value_or(0) > 0) count = co_await requests_.reader().fill();
    co_return count.error();
  }

  /// No client hears of a change that a crash could still undo.
  rouse::Task<bool> send_replies() {
    co_await log_.commit();
    const rouse::Result<void> sent = co_await replies_.flush();
    co_return sent.has_value();
  }

  /// However the connection ends, each request that has run gets its reply, unless the client does not read.
  rouse::Task<> finish() {
    store_.forget(client_);
    if (!client_.inbox.receiver.is_closed()) reply(client_.inbox.take());
    co_await log_.commit();
    const rouse::Result<void> sent = co_await rouse::timeout(1s, replies_.flush());
    if (sent) static_cast<void>(co_await rouse::shutdown_and_linger(peer_, 1s));
  }

  void reply(std::string_view encoded) { replies_.queue(encoded).value(); }
  void refuse(std::error_code cause) { reply(resp::error("ERR Protocol error: " + cause.message())); }

  Peer& peer_;
  Store& store_;
  Log& log_;
  Client client_;
  rouse::FramedReader<Peer&, resp::Codec> requests_{peer_, {longest_request, true}};
  rouse::FramedWriter<Peer&, resp::Codec> replies_{peer_, {longest_request, true}};
};

rouse::Task<> serve(rouse::TcpStream peer, Store& store, Log& log) {
  Connection connection(peer, store, log);
  if (peer.set_no_delay()) co_await connection.run();
}

#ifdef WITH_TLS
rouse::Task<> serve_tls(rouse::TcpStream peer, const rouse::TlsContext& context, Store& store, Log& log) {
  if (!peer.set_no_delay()) co_return;
  auto secure = co_await rouse::timeout(10s, rouse::tls_accept(context, peer));
  if (!secure) co_return;
  Connection connection(*secure, store, log);
  co_await connection.run();
}
#endif

/// A key that is never read again would otherwise keep its memory.
rouse::Task<> free_expired_keys(Store& store) {
  for (rouse::Interval ticks = rouse::interval(100ms, rouse::MissedTicks::delay);; co_await ticks.tick()) {
    while (store.free_an_expired_key()) co_await rouse::yield_if_due();
  }
}

}  // namespace
}  // namespace kv

int main(int argc, char** argv) {
  serving::Options options{.port = 6379};
  std::filesystem::path log_path;
  CLI::App app("A key-value server that speaks Redis's protocol. On SIGTERM it answers what it has run, and exits.");
  options.add_to(app);
  app.add_option("--append-only-file", log_path, "Keeps each change in this file, and loads the file at the start");
#ifdef WITH_TLS
  rouse::TlsServerOptions tls_options;
  CLI::Option* certificate = serving::add_tls_flags(app, tls_options);
#endif
  CLI11_PARSE(app, argc, argv);

  kv::Log log;
  kv::Store store(log);
  serving::Service service{.serve = [&](rouse::TcpStream peer) { return kv::serve(std::move(peer), store, log); },
                           .grace = std::chrono::milliseconds(250)};  // for requests that are still in transit
#ifdef WITH_TLS
  if (certificate->count() > 0) {
    const rouse::Result<rouse::TlsContext> context = serving::load_tls(tls_options);
    if (!context) return EXIT_FAILURE;
    service.serve = [&, context = *context](rouse::TcpStream peer) {
      return kv::serve_tls(std::move(peer), context, store, log);
    };
  }
#endif

  rouse::Runtime runtime({.workers = options.workers});
  try {
    const auto replay = [&, client = std::make_shared<kv::Client>()](resp::Request& request) {
      const std::string reply = store.execute(request, *client);
      return !reply.empty() && reply[0] != '-' && !client->is_subscribed;
    };
    if (!log_path.empty()) runtime.block_on(log.open(log_path, replay));
  } catch (const std::exception& failure) {
    std::cerr << "cannot load " << log_path << ": " << failure.what() << '\n';
    return EXIT_FAILURE;
  }
  runtime.spawn(kv::free_expired_keys(store));
  return serving::run(runtime, options, service);
}
