// An HTTP/1.1 server with keep-alive, pipelining, limits and a graceful end. /metrics and /tasks show its insides, so
// keep them from the public in a server of your own.
//
// A connection that waits between requests can be cancelled. One that has begun a request is shielded until it has sent
// the answer or run out of time. So cancelling them all is the whole of the shutdown.
#include "http/conversation.hpp"
#include "serving.hpp"

namespace {

using namespace std::chrono_literals;
using Reader = rouse::BufferedReader<rouse::TcpStream>;

/// Answers every request that has begun. False if the connection is to end.
rouse::Task<bool> answer_requests(Reader& reader, http::Conversation& conversation, const http::Site& site,
                                  rouse::Duration patience) {
  // One deadline for a whole request, or a client could hold on by sending a byte now and then.
  rouse::Clock::time_point deadline = patience.after(rouse::Clock::now());
  for (std::string output;; output.clear()) {
    reader.consume(conversation.feed(reader.buffered(), output));
    if (output.empty()) {
      if (!conversation.is_in_request()) co_return true;
      const rouse::Result<std::size_t> count = co_await rouse::timeout_at(deadline, reader.fill());
      if (count.value_or(0) == 0) co_return false;
      continue;
    }
    const rouse::Result<void> sent = co_await rouse::timeout(patience, reader.stream().write_all(output));
    if (!sent) co_return false;
    const bool is_idle = reader.buffered().empty() && !conversation.is_in_request();
    if (conversation.is_over() || (site.is_closing && (is_idle || rouse::Clock::now() > deadline))) {
      co_await serving::hang_up(reader.stream());
      co_return false;
    }
    if (is_idle) co_return true;
    if (!site.is_closing) deadline = patience.after(rouse::Clock::now());
  }
}

rouse::Task<> serve(rouse::TcpStream peer, const http::Site& site, rouse::Duration patience) {
  if (!peer.set_no_delay()) co_return;
  Reader reader(std::move(peer));
  http::Conversation conversation(site);
  for (bool goes_on = true; goes_on;) {
    const rouse::Result<std::size_t> count = co_await rouse::timeout(patience, reader.fill());
    if (count.value_or(0) == 0) co_return;
    goes_on = co_await rouse::shield(answer_requests(reader, conversation, site, patience));
  }
}

}  // namespace

int main(int argc, char** argv) {
  serving::Options options;
  http::Site site;
  double idle_seconds = 30;
  bool histograms = false;
  CLI::App app("An HTTP/1.1 server. On SIGTERM it stops accepting, finishes what is in flight, and exits.");
  options.add_to(app);
  app.add_option("--max-header-bytes", site.max_header_bytes, "For the request line, and again for the fields")
      ->check(CLI::Range(64, 60'000));
  app.add_option("--max-body-bytes", site.max_body_bytes)->check(CLI::Range(0, 1'000'000'000));
  app.add_option("--idle-seconds", idle_seconds, "For a request to begin, to end, and for its answer to be taken")
      ->check(CLI::Range(0.001, 1e6));
  app.add_flag("--histograms", histograms, "Adds poll times and delays to /metrics");
  CLI11_PARSE(app, argc, argv);

  rouse::Runtime runtime({.workers = options.workers, .histograms = histograms, .on_stall = rouse::print_stall});
  site.pages["/metrics"] = {"text/plain; version=0.0.4", [&] { return rouse::to_prometheus(runtime.metrics()); }};
  site.pages["/tasks"] = {"text/plain; charset=utf-8", [&] { return rouse::to_string(runtime.dump()); }};
  site.pages["/tasks.json"] = {"application/json", [&] { return rouse::to_json(runtime.dump()); }};
  const rouse::Duration patience = std::chrono::duration<double>(idle_seconds);
  return serving::run(runtime, options,
                      {.serve = [&](rouse::TcpStream peer) { return serve(std::move(peer), site, patience); },
                       .grace = 250ms,  // for requests that are on their way
                       .on_signal = [&] { site.is_closing = true; }});
}
