// Measures `TlsStream` beside Asio's `ssl::stream`. It takes no arguments.
//
// Each measurement runs in a process of its own, with both ends of each loopback connection on one thread. So a rate
// is the cost of a client and a server together. Both libraries use the same certificate, the same verification and
// the same OpenSSL settings, and the two take turns, so that a change in the machine's speed affects both.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <deque>
#include <fstream>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>

#include <rouse/flow/join.hpp>
#include <rouse/io/tcp.hpp>
#include <rouse/runtime/local_runtime.hpp>
#include <rouse/runtime/runtime.hpp>
#include <rouse/time/sleep.hpp>
#include <rouse/tls.hpp>

#include "tls/authority.hpp"

namespace {

namespace net = boost::asio;

/// Each connection is opened, and then its client sends `request` bytes and gets `reply` bytes, `exchanges` times.
struct Workload {
  /// The first handshakes of a process also pay for OpenSSL's caches and for fresh memory.
  int warm_up() const { return connections > 1 ? 20 : 0; }

  const char* name;
  int connections;
  int exchanges;
  std::size_t request;
  std::size_t reply;
  double units;  ///< What the whole run counts for in a figure.
  /// `idle` keeps the connections open, and measures their memory instead of the time.
  enum Kind { plain, resumed, idle } kind = plain;
};

constexpr std::array tls_workloads{
    Workload{"MB/s, writes of 1 MiB", 1, 100, 1 << 20, 1, 100 * 1.048576},
    Workload{"MB/s, writes of 16 KiB", 1, 5000, 16 << 10, 0, 5000 * 0.016384},
    Workload{"round trips/s, 64 bytes", 1, 6000, 64, 64, 6000},
    Workload{"full handshakes/s", 100, 1, 1, 1, 100},
    Workload{"resumed handshakes/s", 200, 1, 1, 1, 200, Workload::resumed},
    Workload{"kB for an idle end", 400, 1, 20'000, 20'000, 2 * 400, Workload::idle},
};

struct Files {
  std::filesystem::path authority;
  rouse::TlsCertificate server;
};

/// These are rouse's settings, with the version, the cipher and the key exchange pinned.
void apply_common_settings(SSL_CTX* context) {
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set1_groups_list(context, "X25519");
  SSL_CTX_set_num_tickets(context, 1);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
}

void check_resumption(const Workload& workload, int connection, const SSL* client) {
  if ((SSL_session_reused(client) == 1) != (workload.kind == Workload::resumed && connection > 0)) {
    throw std::runtime_error("a handshake was not of the kind that is measured");
  }
}

/// Measures from its construction on.
class Meter {
 public:
  explicit Meter(const Workload& workload) : workload_(workload) {}

  double read() const {
    if (workload_.kind == Workload::idle) return (resident_kilobytes() - kilobytes_) / workload_.units;
    return workload_.units / std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  static double resident_kilobytes() {
    malloc_trim(0);
    double pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * getpagesize() / 1000;
  }

  const Workload& workload_;
  double kilobytes_ = resident_kilobytes();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

class WithRouse {
 public:
  WithRouse(const Files& files, const Workload& workload)
      : workload_(workload),
        server_(*rouse::TlsContext::server(
            {.certificate_chain = files.server.certificate_chain, .private_key = files.server.private_key})),
        client_(*rouse::TlsContext::client(
            {.trusted = files.authority, .resume_sessions = workload.kind == Workload::resumed})) {
    apply_common_settings(server_.native_handle());
    apply_common_settings(client_.native_handle());
  }

  double run_on_worker() { return rouse::Runtime({.workers = 1}).block_on(measure()); }
  /// Like an `io_context`, a `LocalRuntime` has no threads.
  double run_locally() { return rouse::LocalRuntime().block_on(measure()); }

 private:
  using Stream = rouse::TlsStream<rouse::TcpStream>;

  rouse::Task<double> measure() {
    const rouse::TcpListener listener = *rouse::TcpListener::bind("127.0.0.1:0");
    std::deque<Stream> open;
    std::optional<Meter> meter;
    for (int made = 0; made < workload_.warm_up() + workload_.connections; ++made) {
      if (made == workload_.warm_up()) meter.emplace(workload_);
      rouse::TcpStream outgoing = *co_await rouse::TcpStream::connect(listener.local_address());
      rouse::TcpStream incoming = *co_await listener.accept();
      outgoing.set_no_delay().value();
      incoming.set_no_delay().value();
      auto [client, server] = co_await rouse::join(ask(std::move(outgoing)), answer(std::move(incoming)));
      check_resumption(workload_, made, client.native_handle());
      if (workload_.kind != Workload::idle) continue;
      open.push_back(std::move(client));
      open.push_back(std::move(server));
    }
    for (Stream& stream : open) rouse::spawn(wait_idly(std::move(stream)));
    co_await rouse::sleep(std::chrono::milliseconds(workload_.kind == Workload::idle ? 100 : 0));
    co_return meter->read();
  }

  rouse::Task<Stream> ask(rouse::TcpStream socket) {
    Stream stream = *co_await rouse::tls_connect(client_, std::move(socket), "localhost");
    for (int done = 0; done < workload_.exchanges; ++done) {
      (co_await stream.write_all(std::span(asking_).first(workload_.request))).value();
      if (workload_.reply > 0) (co_await stream.read_exact(std::span(asking_).first(workload_.reply))).value();
    }
    co_return stream;
  }

  rouse::Task<Stream> answer(rouse::TcpStream socket) {
    Stream stream = *co_await rouse::tls_accept(server_, std::move(socket));
    for (int done = 0; done < workload_.exchanges; ++done) {
      (co_await stream.read_exact(std::span(answering_).first(workload_.request))).value();
      if (workload_.reply > 0) (co_await stream.write_all(std::span(answering_).first(workload_.reply))).value();
    }
    co_return stream;
  }

  rouse::Task<> wait_idly(Stream stream) { static_cast<void>(co_await stream.read(asking_)); }

  const Workload& workload_;
  rouse::TlsContext server_;
  rouse::TlsContext client_;
  std::vector<char> asking_ = std::vector<char>(workload_.request);
  std::vector<char> answering_ = asking_;
};

class WithAsio {
 public:
  WithAsio(const Files& files, const Workload& workload) : workload_(workload) {
    server_.use_certificate_chain_file(files.server.certificate_chain);
    server_.use_private_key_file(files.server.private_key, net::ssl::context::pem);
    client_.load_verify_file(files.authority);
    client_.set_verify_mode(net::ssl::verify_peer);
    SSL_CTX_set_session_cache_mode(server_.native_handle(), SSL_SESS_CACHE_OFF);
    apply_common_settings(server_.native_handle());
    apply_common_settings(client_.native_handle());
  }

  double run() {
    net::ip::tcp::acceptor acceptor(io_, {net::ip::address_v4::loopback(), 0});
    std::shared_ptr<SSL_SESSION> session;
    std::deque<Stream> open;
    std::optional<Meter> meter;
    for (int made = 0; made < workload_.warm_up() + workload_.connections; ++made) {
      if (made == workload_.warm_up()) meter.emplace(workload_);
      Stream& client = open.emplace_back(io_, client_);
      Stream& server = open.emplace_back(io_, server_);
      client.next_layer().connect(acceptor.local_endpoint());
      acceptor.accept(server.next_layer());
      client.next_layer().set_option(net::ip::tcp::no_delay(true));
      server.next_layer().set_option(net::ip::tcp::no_delay(true));
      SSL_set_tlsext_host_name(client.native_handle(), "localhost");
      SSL_set1_host(client.native_handle(), "localhost");
      if (session) SSL_set_session(client.native_handle(), session.get());
      client.async_handshake(Stream::client, Steps{*this, client, true});
      server.async_handshake(Stream::server, Steps{*this, server, false});
      io_.run();
      io_.restart();
      check_resumption(workload_, made, client.native_handle());
      if (workload_.kind == Workload::resumed) {
        session.reset(SSL_get1_session(client.native_handle()), SSL_SESSION_free);
        SSL_set_shutdown(client.native_handle(), SSL_SENT_SHUTDOWN);  // or OpenSSL would discard the session
      }
      if (workload_.kind != Workload::idle) open.clear();
    }
    for (Stream& stream : open) stream.async_read_some(net::buffer(asking_), Steps{*this, stream, true});
    io_.poll();
    return meter->read();
  }

 private:
  using Stream = net::ssl::stream<net::ip::tcp::socket>;

  /// The handler of all of one end's operations. Even steps are requests, and odd steps are replies.
  struct Steps {
    void operator()(boost::system::error_code error, std::size_t = 0) {
      if (error) throw boost::system::system_error(error);
      const Workload& workload = owner.workload_;
      if (step == 2 * workload.exchanges) return;
      const bool is_request = step % 2 == 0;
      step += workload.reply > 0 ? 1 : 2;
      const auto bytes =
          net::buffer(is_client ? owner.asking_ : owner.answering_, is_request ? workload.request : workload.reply);
      if (is_request == is_client) return net::async_write(stream, bytes, *this);
      net::async_read(stream, bytes, *this);
    }

    WithAsio& owner;
    Stream& stream;
    bool is_client;
    int step = 0;
  };

  const Workload& workload_;
  net::io_context io_{1};
  net::ssl::context server_{net::ssl::context::tls_server};
  net::ssl::context client_{net::ssl::context::tls_client};
  std::vector<char> asking_ = std::vector<char>(workload_.request);
  std::vector<char> answering_ = asking_;
};

double measure_in_child(const std::function<double()>& measure) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw std::runtime_error("cannot make a pipe");
  double figure = 0;
  const pid_t child = fork();
  if (child == 0) {
    figure = measure();
    _exit(write(ends[1], &figure, sizeof figure) == sizeof figure ? 0 : 1);
  }
  close(ends[1]);
  const bool has_figure = read(ends[0], &figure, sizeof figure) == sizeof figure;
  close(ends[0]);
  if (!has_figure || waitpid(child, nullptr, 0) != child) throw std::runtime_error("a measurement has failed");
  return figure;
}

double median(std::vector<double> figures) {
  std::ranges::sort(figures);
  return figures[figures.size() / 2];
}

double median_ratio(std::vector<double> ours, const std::vector<double>& theirs) {
  std::ranges::transform(ours, theirs, ours.begin(), std::divides());
  return median(ours);
}

}  // namespace

int main() {
  rouse::test::Authority authority;
  const Files files{authority.file(), authority.issue()};
  std::printf("%s: TLS 1.3, X25519, AES-128-GCM, a P-256 certificate\n", OpenSSL_version(OPENSSL_VERSION));
  std::printf("%-26s %10s %10s %7s %13s %7s\n", "medians", "Asio", "Runtime", "ratio", "LocalRuntime", "ratio");
  for (const Workload& workload : tls_workloads) {
    std::vector<double> asio;
    std::vector<double> threaded;
    std::vector<double> local;
    for (int run = 0; run < (workload.kind == Workload::idle ? 1 : 25); ++run) {
      threaded.push_back(measure_in_child([&] { return WithRouse(files, workload).run_on_worker(); }));
      asio.push_back(measure_in_child([&] { return WithAsio(files, workload).run(); }));
      local.push_back(measure_in_child([&] { return WithRouse(files, workload).run_locally(); }));
    }
    std::printf("%-26s %10.1f %10.1f %7.3f %13.1f %7.3f\n", workload.name, median(asio), median(threaded),
                median_ratio(threaded, asio), median(local), median_ratio(local, asio));
    std::fflush(stdout);
  }
}
