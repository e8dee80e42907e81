#include <rouse/curl.hpp>

#include "settings.hpp"

namespace stress {
namespace {

using rouse::Task;

/// Answers each request on the connection with `response`, until the client leaves.
Task<> answer_curl(rouse::TcpStream peer, const std::string& response) {
  rouse::FramedReader requests(peer, rouse::Delimited("\r\n\r\n"));
  for (rouse::Result<void> sent = peer.set_no_delay(); sent;) {
    const std::optional<rouse::Result<std::string>> request = co_await requests.next();
    if (!request || !*request) co_return;
    sent = co_await peer.write_all(response);
  }
}

std::size_t append_to_body(char* data, std::size_t, std::size_t size, void* body) noexcept {
  static_cast<std::string*>(body)->append(data, size);
  return size;
}

Task<> use_curl(Tally&, Random random) {
  const rouse::TcpListener listener = *rouse::TcpListener::bind("127.0.0.1:0");
  const std::string url = "http://" + listener.local_address().to_string();
  const std::string page = random.text(100'000);
  const std::string response = "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(page.size()) + "\r\n\r\n" + page;
  const rouse::Curl curl({{CURLMOPT_MAX_HOST_CONNECTIONS, 1 + random.below(4)}});
  // A cancellation may reach the server before a client, so errors count only if the run reaches its end.
  std::atomic<int> errors = 0;
  const auto fetch = [&](int, Random own) -> Task<> {
    for (int i = 0; i < 4; ++i) {
      std::string body;
      const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy(curl_easy_init(), curl_easy_cleanup);
      curl_easy_setopt(easy.get(), CURLOPT_URL, url.c_str());
      curl_easy_setopt(easy.get(), CURLOPT_PROXY, "");
      curl_easy_setopt(easy.get(), CURLOPT_NOSIGNAL, 1L);
      curl_easy_setopt(easy.get(), CURLOPT_WRITEFUNCTION, append_to_body);
      curl_easy_setopt(easy.get(), CURLOPT_WRITEDATA, &body);
      const rouse::Result<void> done = co_await rouse::timeout(own.patience(1ms), curl.perform(easy.get()));
      require(done ? body == page : page.starts_with(body), "a transfer gets its own response, or a first part of it");
      if (!done && done.error() != rouse::Errc::elapsed) ++errors;
    }
  };
  const auto accept = [&](const rouse::Scope& connections) -> Task<> {
    for (;;) connections.spawn(answer_curl(*co_await listener.accept(), response));
  };
  co_await rouse::scope([&](rouse::Scope& connections) -> Task<> {
    co_await rouse::select(accept(connections), several(6, random.fork(), fetch));
    connections.cancel();
  });
  co_await rouse::yield_now();
  require(errors == 0, "a transfer fails only by timing out");
}

}  // namespace

void curl(ScenarioArgs args) { run_in_each_setting(args, use_curl); }

}  // namespace stress
