// An easy handle, and a server that the test plays by hand.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <rouse/core/poll_fn.hpp>
#include <rouse/curl.hpp>
#include <rouse/io/buffered_reader.hpp>

#include "support/loopback.hpp"
#include "support/support.hpp"

namespace rouse::test {

/// A handle that collects the body of its response.
class Easy {
 public:
  explicit Easy(const std::string& url) {
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROXY, "");  // whatever the environment says
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_HAPPY_EYEBALLS_TIMEOUT_MS, 1L);  // this timer outlasts the connect, and would hide a lost wake
    set(CURLOPT_WRITEFUNCTION, write);
    set(CURLOPT_WRITEDATA, this);
  }
  Easy(const Easy&) = delete;
  Easy& operator=(const Easy&) = delete;
  ~Easy() { curl_easy_cleanup(handle_); }

  operator CURL*() const noexcept { return handle_; }

  template <class T>
  void set(CURLoption option, T value) {
    CHECK(curl_easy_setopt(handle_, option, value) == CURLE_OK);
  }

  /// How many connections the latest transfer has opened.
  long connects() const {
    long count = -1;
    curl_easy_getinfo(handle_, CURLINFO_NUM_CONNECTS, &count);
    return count;
  }

  enum class Answer { take, pause, refuse };

  std::string body;
  /// The write callback asks this function what to do with each piece.
  std::function<Answer()> on_data = [] { return Answer::take; };

 private:
  static std::size_t write(char* data, std::size_t, std::size_t size, void* self) {
    Easy& easy = *static_cast<Easy*>(self);
    const Answer answer = easy.on_data();
    if (answer != Answer::take) return answer == Answer::pause ? CURL_WRITEFUNC_PAUSE : 0;
    easy.body.append(data, size);
    return size;
  }

  CURL* handle_ = curl_easy_init();
};

using Answer = Easy::Answer;
using Handle = JoinHandle<Result<void>>;

inline bool succeeds(Handle handle) { return block_on(std::move(handle)).has_value(); }

/// The server's end of a connection. Each call blocks the test's thread.
class Peer {
 public:
  Peer(Runtime& runtime, TcpStream stream) : runtime_(runtime), reader_(std::move(stream)) {}

  void read_header() { CHECK(runtime_.block_on(reader_.read_until("\r\n\r\n"))); }
  std::string read(std::size_t size) {
    std::string text(size, '\0');
    CHECK(runtime_.block_on(reader_.read_exact(text, size)));
    return text;
  }
  void send(std::string_view text) { CHECK(runtime_.block_on(reader_.stream().write_all(text))); }
  /// Sends `start`, as the start of a body of `size` bytes.
  void begin_response(std::size_t size, const std::string& start) {
    send("HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(size) + "\r\n\r\n" + start);
  }
  void respond(const std::string& body) { begin_response(body.size(), body); }
  /// Waits for the client to close the connection, and returns false if it sends something instead.
  bool sees_close() { return runtime_.block_on(reader_.fill()).value_or(0) == 0; }
  void reset() { reset_connection(reader_.stream()); }

 private:
  Runtime& runtime_;
  BufferedReader<TcpStream> reader_;
};

/// It has a runtime of its own, so that a test can count the client's tasks and shut the client's runtime down.
class Server {
 public:
  std::string url() const { return "http://127.0.0.1:" + std::to_string(listener_.local_address().port()) + '/'; }

  /// Waits for a new connection, and for the header of its first request.
  Peer next_request() {
    Peer peer(runtime_, *runtime_.block_on(listener_.accept()));
    peer.read_header();
    return peer;
  }

 private:
  Runtime runtime_{{.workers = 1, .thread_name = "server"}};
  TcpListener listener_ = *TcpListener::bind("127.0.0.1:0");
};

/// Calls `call` inside a task, and waits for it.
inline void inside(Runtime& runtime, const std::function<void()>& call) {
  runtime.block_on(poll_fn([&](Context&) -> Poll<void> {
    call();
    return ready;
  }));
}

/// A transfer that has been polled once, by hand.
struct Started {
  Started(Runtime& runtime, const Curl& curl, CURL* easy) : future(curl.perform(easy)) {
    // With one worker the driver cannot run during the poll. With more, the server has not answered yet.
    inside(runtime, [&] { CHECK(poller.poll(future).is_pending()); });
  }

  Poller poller;
  decltype(std::declval<Curl>().perform(nullptr)) future;
};

}  // namespace rouse::test
