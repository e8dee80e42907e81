// What the example servers share: their common flags, the accept loop, and shutdown.
#pragma once

#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <csignal>
#include <functional>
#include <iostream>
#include <string>

#include <rouse/rouse.hpp>

#ifdef WITH_TLS
#include <rouse/tls.hpp>
#endif

namespace serving {

struct Options {
  std::string host = "127.0.0.1";
  std::uint16_t port = 8080;
  std::size_t workers = rouse::available_cpus();
  std::size_t max_connections = 16'384;

  void add_to(CLI::App& app) {
    app.option_defaults()->always_capture_default();
    app.add_option("--host", host, "The address to listen on; an IPv6 address goes in brackets");
    app.add_option("--port", port, "0 takes a free port");
    app.add_option("--workers", workers)->check(CLI::Range(std::size_t{1}, rouse::RuntimeOptions::most_workers));
    app.add_option("--max-connections", max_connections, "Further connections are closed at once")
        ->check(CLI::Range(1, 10'000'000));
  }
};

#ifdef WITH_TLS
/// Adds --certificate and --key, which need each other, and returns the first.
inline CLI::Option* add_tls_flags(CLI::App& app, rouse::TlsServerOptions& options) {
  CLI::Option* certificate =
      app.add_option("--certificate", options.certificate_chain, "Serves TLS, with this PEM certificate chain");
  return certificate->needs(
      app.add_option("--key", options.private_key, "The certificate's PEM key")->needs(certificate));
}

/// Prints the reason for a failure.
inline rouse::Result<rouse::TlsContext> load_tls(const rouse::TlsServerOptions& options) {
  rouse::Result<rouse::TlsContext> context = rouse::TlsContext::server(options);
  if (!context) {
    std::cerr << "cannot use " << options.certificate_chain << " and " << options.private_key << ": "
              << context.error().message() << '\n';
  }
  return context;
}
#endif

struct Service {
  /// Serves one connection.
  std::function<rouse::Task<>(rouse::TcpStream)> serve;
  /// After the signal, connections have this long before they are cancelled.
  std::chrono::milliseconds grace;
  std::function<void()> on_signal = [] {};
};

inline rouse::Task<> accept_loop(const rouse::TcpListener& listener, const rouse::Scope& connections,
                                 std::size_t max_connections, const Service& service) {
  for (;;) {
    rouse::Result<rouse::TcpStream> peer = co_await listener.accept();
    if (!peer) {
      std::cerr << "accept: " << peer.error().message() << '\n';
    } else if (connections.size() < max_connections) {
      connections.spawn_isolated(service.serve(*std::move(peer)));
    }
  }
}

/// Serves until SIGTERM or SIGINT, and returns the program's exit code.
inline int run(rouse::Runtime& runtime, const Options& options, const Service& service) {
  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  open_files.rlim_cur = open_files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &open_files);

  const rouse::Signals signals = *rouse::Signals::watch({SIGTERM, SIGINT});
  const std::string where = options.host + ':' + std::to_string(options.port);
  const rouse::Result<rouse::TcpListener> listener = rouse::TcpListener::bind(where);
  if (!listener) {
    std::cerr << "cannot listen on " << where << ": " << listener.error().message() << '\n';
    return EXIT_FAILURE;
  }
  std::cout << "listening on " << listener->local_address() << '\n' << std::flush;

  runtime.block_on(rouse::scope([&](rouse::Scope& connections) -> rouse::Task<> {
    co_await rouse::select(accept_loop(*listener, connections, options.max_connections, service), signals.next());
    service.on_signal();
    listener->close();
    static_cast<void>(co_await rouse::timeout(service.grace, connections.idle()));
    connections.cancel();
  }));
  return EXIT_SUCCESS;
}

}  // namespace serving
