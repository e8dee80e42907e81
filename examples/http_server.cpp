// An HTTP/1.1 server with keep-alive, pipelining, limits, TLS and a graceful shutdown. /metrics and /tasks show the
// server's internals, so do not make them public in a server of your own.
//
// A connection that waits between requests can be cancelled. A connection that has begun a request is shielded until it
// has sent the response or run out of time. So to shut down, the server only has to cancel every connection.
#include <cmath>
#include <cstdlib>

#include "http/conversation.hpp"
#include "serving.hpp"

namespace {

using namespace std::chrono_literals;

/// Whether a handler that computes lets other requests go first. Benchmarks measure both ways.
bool computes_with_yields = false;

rouse::Task<> compute(std::chrono::microseconds work) {
  for (constexpr auto step = 10us; work > 0us; work -= step) {
    for (const rouse::Clock::time_point end = rouse::Clock::now() + step; rouse::Clock::now() < end;) {
    }
    if (computes_with_yields) co_await rouse::yield_if_due();
  }
}

/// Answers every request that has begun. Returns false if the connection must be closed.
template <class Stream>
rouse::Task<bool> answer_requests(rouse::BufferedReader<Stream>& reader, http::Conversation& conversation,
                                  const http::Site& site, rouse::Duration time_limit) {
  // One deadline covers the whole request. Otherwise a client could keep the connection by sending a byte now and then.
  rouse::Clock::time_point deadline = time_limit.after(rouse::Clock::now());
  for (std::string output;; output.clear()) {
    reader.consume(conversation.feed(reader.buffered(), output));
    if (const std::chrono::microseconds work = conversation.take_work(); work > 0us) co_await compute(work);
    if (output.empty()) {
      if (!conversation.is_in_request()) co_return true;
      const rouse::Result<std::size_t> count = co_await rouse::timeout_at(deadline, reader.fill());
      if (count.value_or(0) == 0) co_return false;
      continue;
    }
    const rouse::Result<void> sent = co_await rouse::timeout(time_limit, reader.stream().write_all(output));
    if (!sent) co_return false;
    const bool is_idle = reader.buffered().empty() && !conversation.is_in_request();
    if (conversation.is_over() || (site.is_closing && (is_idle || rouse::Clock::now() > deadline))) {
      static_cast<void>(co_await rouse::shutdown_and_linger(reader.stream(), 1s));
      co_return false;
    }
    if (is_idle) co_return true;
    if (!site.is_closing) deadline = time_limit.after(rouse::Clock::now());
  }
}

template <class Stream>
rouse::Task<> serve(Stream peer, const http::Site& site, rouse::Duration time_limit) {
  // A TLS connection has set this before its handshake.
  if constexpr (std::same_as<Stream, rouse::TcpStream>) {
    if (!peer.set_no_delay()) co_return;
  }
  rouse::BufferedReader<Stream> reader(std::forward<Stream>(peer));
  http::Conversation conversation(site);
  for (bool goes_on = true; goes_on;) {
    const rouse::Result<std::size_t> count = co_await rouse::timeout(time_limit, reader.fill());
    if (count.value_or(0) == 0) co_return;
    goes_on = co_await rouse::shield(answer_requests(reader, conversation, site, time_limit));
  }
}

#ifdef WITH_TLS
using Secure = rouse::TlsStream<rouse::TcpStream>;

rouse::Task<> serve_tls(rouse::TcpStream peer, const rouse::TlsContext& context, rouse::Duration handshake_limit,
                        const http::Site& site, rouse::Duration time_limit) {
  if (!peer.set_no_delay()) co_return;
  rouse::Result<Secure> secure = co_await rouse::timeout(handshake_limit, rouse::tls_accept(context, std::move(peer)));
  if (!secure) {
    // Any client can fail a handshake, and so could fill the log.
    static std::atomic<std::uint64_t> failures = 0;
    if (++failures <= 100) std::cerr << "handshake: " + secure.error().message() + '\n';
    co_return;
  }
  // However the conversation ends, close_notify tells the client that nothing was cut off.
  const auto say_goodbye = [&]() -> rouse::Task<> {
    static_cast<void>(co_await rouse::timeout(1s, secure->shutdown()));
  };
  co_await rouse::finally(serve<Secure&>(*secure, site, time_limit), say_goodbye);
}
#endif

}  // namespace

int main(int argc, char** argv) {
  serving::Options options;
  http::Site site;
  double idle_seconds = 30;
  bool histograms = false;
  bool compute_page = false;
  // CLI::Range lets "nan" through.
  const CLI::Validator is_seconds =
      CLI::Range(0.001, 1e6) &
      CLI::Validator(
          [](const std::string& text) { return std::isnan(std::strtod(text.c_str(), nullptr)) ? "not a number" : ""; },
          "");
  CLI::App app("An HTTP/1.1 server. On SIGTERM it stops accepting, finishes what is in flight, and exits.");
  options.add_to(app);
  app.add_option("--max-header-bytes", site.max_header_bytes, "Limits the request line, and also the fields")
      ->check(CLI::Range(64, 60'000));
  app.add_option("--max-body-bytes", site.max_body_bytes)->check(CLI::Range(0, 1'000'000'000));
  app.add_option("--idle-seconds", idle_seconds, "Limits the time for idling, for a request, and for a response")
      ->check(is_seconds);
  app.add_flag("--histograms", histograms, "Adds poll times and delays to /metrics");
  app.add_flag("--compute-page", compute_page, "Adds /compute, which computes for 1 ms");
  app.add_flag("--yielding", computes_with_yields, "Makes /compute yield to other requests");
#ifdef WITH_TLS
  rouse::TlsServerOptions tls_options{.alpn = {"http/1.1", "http/1.0"}};
  double handshake_seconds = 10;
  CLI::Option* certificate = serving::add_tls_flags(app, tls_options);
  app.add_option("--handshake-seconds", handshake_seconds,
                 "Limits the time for a TLS handshake, as --idle-seconds does")
      ->check(is_seconds)
      ->needs(certificate);
#endif
  CLI11_PARSE(app, argc, argv);

  const rouse::Duration time_limit = std::chrono::duration<double>(idle_seconds);
  serving::Service service{.serve = [&](rouse::TcpStream peer) { return serve(std::move(peer), site, time_limit); },
                           .grace = 250ms,  // for requests that are still in transit
                           .on_signal = [&] { site.is_closing = true; }};
#ifdef WITH_TLS
  if (certificate->count() > 0) {
    const rouse::Result<rouse::TlsContext> context = serving::load_tls(tls_options);
    if (!context) return EXIT_FAILURE;
    const rouse::Duration handshake_limit = std::chrono::duration<double>(std::min(handshake_seconds, idle_seconds));
    service.serve = [&, context = *context, handshake_limit](rouse::TcpStream peer) {
      return serve_tls(std::move(peer), context, handshake_limit, site, time_limit);
    };
  }
#endif

  rouse::Runtime runtime({.workers = options.workers, .histograms = histograms, .on_stall = rouse::print_stall});
  site.pages["/metrics"] = {"text/plain; version=0.0.4", [&] { return rouse::to_prometheus(runtime.metrics()); }};
  site.pages["/tasks"] = {"text/plain; charset=utf-8", [&] { return rouse::to_string(runtime.dump()); }};
  site.pages["/tasks.json"] = {"application/json", [&] { return rouse::to_json(runtime.dump()); }};
  if (compute_page) site.pages["/compute"] = {"text/plain", [] { return "Computed for 1 ms\n"; }, 1ms};
  return serving::run(runtime, options, service);
}
