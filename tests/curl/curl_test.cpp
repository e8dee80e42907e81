#include <netinet/in.h>
#include <sys/wait.h>

#include <atomic>
#include <cstdlib>
#include <latch>
#include <optional>
#include <stdexcept>

#include <rouse/rouse.hpp>

#include "fixtures.hpp"
#include "io/system.hpp"
#include "support/host.hpp"
#include "support/resting.hpp"
#include "support/runtimes.hpp"

namespace rouse::test {
namespace {

bool is_cancelled(Handle handle) {
  try {
    static_cast<void>(block_on(std::move(handle)));
  } catch (const Cancelled&) {
    return true;
  }
  return false;
}

/// Performs a whole transfer on a new connection.
void check_works(Runtime& runtime, const Curl& curl, Server& server, Easy& easy) {
  easy.body.clear();
  easy.on_data = [] { return Answer::take; };
  easy.set(CURLOPT_URL, server.url().c_str());
  easy.set(CURLOPT_FORBID_REUSE, 1L);
  Handle done = runtime.spawn(curl.perform(easy));
  server.next_request().respond("works");
  CHECK(succeeds(std::move(done)));
  CHECK(easy.body == "works");
}

/// Keeps libcurl inside a write callback, from the first data until `release`.
struct Held {
  explicit Held(Easy& easy) {
    easy.on_data = [this] {
      entered.count_down();
      released.wait();
      return Answer::take;
    };
  }
  void release() { released.count_down(); }

  std::latch entered{1};
  std::latch released{1};
};

/// Most tests begin with these. The runtime is the first to go, so no task outlives what it uses.
struct Client {
  Server server;
  Easy easy{server.url()};
  Easy other{server.url()};
  Curl curl;
  Runtime runtime{{.workers = 1, .thread_name = "client"}};
};

TEST_CASE_FIXTURE(Client, "transfers share a connection, and leave the handle's options alone") {
  easy.set(CURLOPT_PRIVATE, &server);
  easy.on_data = [&] {
    void* kept = nullptr;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &kept);
    return kept == &server ? Answer::take : Answer::refuse;
  };
  Handle done = runtime.spawn(curl.perform(easy));
  Peer peer = server.next_request();
  peer.respond("first");
  CHECK(succeeds(std::move(done)));
  CHECK(easy.body == "first");
  CHECK(easy.connects() == 1);

  // The connection does not belong to a runtime.
  on_each_runtime([&](Runtime& another) {
    Handle again = another.spawn(curl.perform(other));
    peer.read_header();
    peer.respond("+");
    CHECK(succeeds(std::move(again)));
    CHECK(other.connects() == 0);
  });
  CHECK(other.body == "+++");
}

TEST_CASE_FIXTURE(Client, "a refused connection is an error with libcurl's code and text") {
  // A socket that is bound and does not listen keeps everyone else off its port.
  const detail::OwnedFd bound(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  socklen_t size = sizeof address;
  REQUIRE(bind(bound.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  REQUIRE(getsockname(bound.get(), reinterpret_cast<sockaddr*>(&address), &size) == 0);

  Easy refused("http://127.0.0.1:" + std::to_string(ntohs(address.sin_port)));
  const std::error_code error = runtime.block_on(curl.perform(refused)).error();
  CHECK(error == CURLE_COULDNT_CONNECT);
  CHECK(error == curl_error(CURLE_COULDNT_CONNECT));
  CHECK(error != CURLE_OPERATION_TIMEDOUT);
  CHECK(error.message() == curl_easy_strerror(CURLE_COULDNT_CONNECT));
  CHECK(std::error_code(CURLE_COULDNT_CONNECT, std::system_category()) != CURLE_COULDNT_CONNECT);
  CHECK(Result<void>().error() == CURLE_OK);
  check_works(runtime, curl, server, refused);
}

TEST_CASE_FIXTURE(Client, "libcurl's timeout ends a transfer that gets no event") {
  easy.set(CURLOPT_TIMEOUT_MS, 20L);
  const std::error_code error = runtime.block_on(curl.perform(easy)).error();
  CHECK(error == CURLE_OPERATION_TIMEDOUT);
  CHECK(error == std::errc::timed_out);
  CHECK(error.message() == curl_easy_strerror(CURLE_OPERATION_TIMEDOUT));
}

TEST_CASE_FIXTURE(Client, "a transfer goes on after libcurl's resolver has answered") {
  // libcurl takes this short form of 127.0.0.1 for a name, and getaddrinfo() needs no network for it.
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> route(curl_slist_append(nullptr, "::127.1:"),
                                                                          curl_slist_free_all);
  int look_ups = 0;
  easy.set(CURLOPT_CONNECT_TO, route.get());
  easy.set(CURLOPT_RESOLVER_START_DATA, &look_ups);
  easy.set(
      CURLOPT_RESOLVER_START_FUNCTION, +[](void*, void*, void* count) {
        ++*static_cast<int*>(count);
        return 0;
      });
  check_works(runtime, curl, server, easy);
  CHECK(look_ups == 1);
}

TEST_CASE_FIXTURE(Client, "big bodies go both ways, although libcurl reads in small pieces") {
  const std::string text = numbered_text(8 << 20);
  easy.set(CURLOPT_POSTFIELDS, text.data());
  easy.set(CURLOPT_POSTFIELDSIZE, static_cast<long>(text.size()));
  easy.set(CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
  easy.set(CURLOPT_BUFFERSIZE, 1024L);
  Handle done = runtime.spawn(curl.perform(easy));
  Peer peer = server.next_request();

  SUBCASE("to the end") {
    CHECK((peer.read(text.size()) == text));
    peer.respond(text);
    CHECK(succeeds(std::move(done)));
    CHECK((easy.body == text));
  }
  SUBCASE("until the server resets the connection") {
    peer.read(1);
    peer.reset();
    const std::error_code error = block_on(std::move(done)).error();
    CHECK((error == CURLE_SEND_ERROR || error == CURLE_RECV_ERROR));
  }
}

TEST_CASE_FIXTURE(Client, "a transfer goes on while nobody polls it, and so do the others") {
  Started neglected(runtime, curl, easy);
  Peer peer = server.next_request();
  CHECK(Description(neglected.future).entries == Strings{"a transfer of libcurl"});
  check_works(runtime, curl, server, other);
  CHECK(neglected.poller.wakes() == 0);

  peer.respond("late");
  eventually([&] { return neglected.poller.wakes() == 1; });
  SUBCASE("a poll gives the result") { CHECK(neglected.poller.poll(neglected.future).take()); }
  SUBCASE("a drain gives the result") { CHECK(neglected.poller.drain(neglected.future).take() == Result<void>()); }
  CHECK(easy.body == "late");
}

TEST_CASE_FIXTURE(Client, "a transfer that is cancelled before the driver sees it never connects") {
  inside(runtime, [&] {
    Poller poller;
    auto unpolled = curl.perform(easy);
    CHECK(poller.cancel(unpolled));
    auto queued = curl.perform(easy);
    CHECK(poller.poll(queued).is_pending());
    CHECK(poller.cancel(queued));
    CHECK(poller.clones() == 0);
    auto dropped = curl.perform(easy);
    CHECK(poller.poll(dropped).is_pending());
  });
  check_works(runtime, curl, server, easy);
}

TEST_CASE_FIXTURE(Client, "a cancelled transfer lets go of its handle and closes its connection") {
  for (const std::string point : {"waiting", "receiving", "paused"}) {
    for (const bool drains : {true, false}) {
      CAPTURE(point);
      CAPTURE(drains);
      std::latch got_data(1);
      easy.on_data = [&] {
        got_data.count_down();
        return point == "paused" ? Answer::pause : Answer::take;
      };
      std::optional<Started> started(std::in_place, runtime, curl, easy);
      Peer peer = server.next_request();
      if (point != "waiting") {
        peer.begin_response(2, "x");
        got_data.wait();
      }
      if (drains) {
        eventually([&] { return started->poller.cancel(started->future); });
      } else {
        started.reset();
      }
      CHECK(peer.sees_close());
      check_works(runtime, curl, server, easy);
    }
  }
}

TEST_CASE_FIXTURE(Client, "a cancellation waits for a callback that is running") {
  Held held(easy);
  std::optional<Started> started(std::in_place, runtime, curl, easy);
  Peer peer = server.next_request();
  const auto drain = [&] {
    held.entered.wait();
    CHECK(started->poller.drain(started->future).is_pending());
    held.release();
    eventually([&] { return started->poller.wakes() == 1; });
    return started->poller.drain(started->future).take();
  };

  SUBCASE("in a drain") {
    peer.begin_response(2, "x");
    CHECK(!drain().has_value());
    CHECK(peer.sees_close());
  }
  SUBCASE("in a drain, which gives the result if the transfer finishes meanwhile") {
    peer.respond("x");
    CHECK(drain() == Result<void>());
  }
  SUBCASE("in the destructor") {
    peer.begin_response(2, "x");
    held.entered.wait();
    Runtime another({.workers = 1});
    JoinHandle<void> destroyed = another.spawn(poll_fn([&](Context&) -> Poll<void> {
      started.reset();
      CHECK(easy.body == "x");
      return ready;
    }));
    eventually([&] { return another.metrics().undrained_futures == 1; });
    held.release();
    block_on(std::move(destroyed));
    CHECK(peer.sees_close());
  }
}

TEST_CASE_FIXTURE(Client, "timeout cancels a transfer, and a fiber can wait for one") {
  CHECK(runtime.block_on(timeout(1ms, curl.perform(other))).error() == Errc::elapsed);

  Server second;
  easy.set(CURLOPT_URL, second.url().c_str());
  Handle done = runtime.spawn(fiber([&] { return wait(curl.perform(easy)); }));
  Peer peer = second.next_request();
  SUBCASE("to its end") {
    peer.respond("in a fiber");
    CHECK(succeeds(std::move(done)));
  }
  SUBCASE("until the fiber is cancelled") {
    done.cancel();
    CHECK(is_cancelled(std::move(done)));
    CHECK(peer.sees_close());
  }
}

TEST_CASE("in a host's loop the callbacks run on the host's thread, and the runtime's end cancels a transfer") {
  Server server;
  const Curl curl;
  Easy answered(server.url());
  Easy unanswered(server.url());
  std::optional<HostThread> host(std::in_place);
  const std::thread::id hosts = block_on(
      host->local().spawn(poll_fn([](Context&) -> Poll<std::thread::id> { return std::this_thread::get_id(); })));
  answered.on_data = [&] { return std::this_thread::get_id() == hosts ? Answer::take : Answer::refuse; };

  Handle endless = host->local().spawn(curl.perform(unanswered));
  Peer silent = server.next_request();
  Handle done = host->local().spawn(curl.perform(answered));
  server.next_request().respond("hosted");
  CHECK(succeeds(std::move(done)));
  CHECK(answered.body == "hosted");
  host.reset();
  CHECK(is_cancelled(std::move(endless)));
  CHECK(silent.sees_close());
}

TEST_CASE_FIXTURE(Client, "resume continues a paused transfer") {
  std::latch paused(1);
  std::atomic<Answer> later = Answer::take;
  bool resumes_at_once = false;
  easy.on_data = [&, is_first = true]() mutable {
    if (!std::exchange(is_first, false)) return later.load();
    if (resumes_at_once) curl.resume(easy);
    paused.count_down();
    return Answer::pause;
  };
  SUBCASE("from another thread") {}
  SUBCASE("before the callback has returned") { resumes_at_once = true; }
  SUBCASE("and fails it if the callback then refuses the data") { later = Answer::refuse; }

  curl.resume(easy);
  Handle done = runtime.spawn(curl.perform(easy));
  Peer peer = server.next_request();
  curl.resume(easy);
  runtime.block_on(yield_now());
  peer.respond("kept");
  paused.wait();
  if (!resumes_at_once) {
    block_until_threads_rest("client");
    curl.resume(easy);
  }
  CHECK(block_on(std::move(done)).error() == (later == Answer::take ? CURLE_OK : CURLE_WRITE_ERROR));
  CHECK(easy.body == (later == Answer::take ? "kept" : ""));
}

TEST_CASE_FIXTURE(Client, "a limit on connections queues transfers, and a cancelled one gives up its place") {
  const Curl limited({{CURLMOPT_MAX_HOST_CONNECTIONS, 1}});
  Easy third(server.url());
  Handle first = runtime.spawn(limited.perform(easy));
  Peer peer = server.next_request();
  std::optional<Started> second(std::in_place, runtime, limited, other);
  Handle last = runtime.spawn(limited.perform(third));
  block_until_threads_rest("client");
  limited.resume(third);
  second.reset();

  SUBCASE("the next one takes over the connection of one that finishes") {
    peer.respond("1");
    peer.read_header();
    peer.respond("3");
    CHECK(succeeds(std::move(first)));
  }
  SUBCASE("the next one connects when the one with the connection is cancelled") {
    block_until_threads_rest("client");
    first.cancel();
    server.next_request().respond("3");
  }
  CHECK(succeeds(std::move(last)));
  CHECK(third.body == "3");
}

TEST_CASE("an option that takes no number, or that libcurl lacks, is refused") {
  const auto make = [](CURLMoption name) { const Curl curl({{name, 1}}); };
  CHECK_THROWS_AS(make(CURLMOPT_SOCKETDATA), std::invalid_argument);
  CHECK_THROWS_AS(make(static_cast<CURLMoption>(9999)), std::invalid_argument);
}

TEST_CASE_FIXTURE(Client, "misuse is refused, and harms no other transfer") {
  Handle done = runtime.spawn(curl.perform(easy));
  Peer peer = server.next_request();

  CHECK_MISUSE(static_cast<void>(curl.perform(nullptr)), "null handle");
  CHECK_MISUSE(static_cast<void>(runtime.block_on(curl.perform(easy))), "performing already");
  CHECK_MISUSE(static_cast<void>(block_on(curl.perform(other))), "no runtime");
  CHECK_MISUSE(static_cast<void>(simulate(1, curl.perform(other))), "Curl is real I/O");
  CHECK_MISUSE(static_cast<void>(Runtime({.workers = 1}).block_on(curl.perform(other))), "another runtime");
  CHECK(runtime.block_on(Curl().perform(easy)).error().message() == curl_multi_strerror(CURLM_ADDED_ALREADY));

  peer.respond("unharmed");
  CHECK(succeeds(std::move(done)));
  CHECK(easy.body == "unharmed");
}

TEST_CASE_FIXTURE(Client, "a callback may spawn a transfer and cancel its own, but may not poll one") {
  std::optional<Handle> own;
  std::optional<Handle> spawned;
  easy.on_data = [&] {
    auto nested = curl.perform(other);
    CHECK_MISUSE(static_cast<void>(Poller().poll(nested)), "inside a callback");
    spawned = spawn(std::move(nested));
    own->cancel();
    return Answer::take;
  };
  inside(runtime, [&] { own = spawn(curl.perform(easy)); });
  Peer peer = server.next_request();
  peer.begin_response(2, "x");
  CHECK(peer.sees_close());
  server.next_request().respond("spawned");
  CHECK(is_cancelled(*std::move(own)));
  CHECK(succeeds(*std::move(spawned)));
}

/// Runs a transfer whose write callback calls `act`, beside a transfer that `act` may destroy.
void in_callback(void (*act)(std::optional<Started>&)) {
  Client client;
  std::optional<Started> beside(std::in_place, client.runtime, client.curl, client.other);
  const Peer silent = client.server.next_request();
  client.easy.on_data = [&] {
    act(beside);
    return Answer::take;
  };
  Handle done = client.runtime.spawn(client.curl.perform(client.easy));
  client.server.next_request().respond("x");
  static_cast<void>(block_on(std::move(done)));
}

TEST_CASE("what libcurl cannot survive ends the program with the reason") {
  const ChildResult threw = run_in_child([] { in_callback([](auto&) { throw std::runtime_error("disk full"); }); });
  CHECK(threw.aborted_with("a callback threw through libcurl"));
  CHECK(threw.printed("disk full"));
  CHECK(run_in_child([] { in_callback([](auto& beside) { beside.reset(); }); }).aborted_with("inside a callback"));
}

TEST_CASE("a callback may call exit(), although that destroys its transfer and its Curl") {
  const ChildResult result = run_in_child([] {
    Server server;
    Easy easy(server.url());
    easy.on_data = []() -> Answer { std::exit(EXIT_SUCCESS); };  // NOLINT(concurrency-mt-unsafe)
    Runtime runtime({.workers = 1});
    static const Started started(runtime, Curl(), easy);
    server.next_request().respond("x");
    block_on(Gate());
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
}

TEST_CASE_FIXTURE(Client, "a transfer outlives its Curl, and the last one closes the connections") {
  Handle done = runtime.spawn(Curl().perform(easy));
  Peer peer = server.next_request();
  peer.respond("orphan");
  CHECK(succeeds(std::move(done)));
  CHECK(peer.sees_close());
}

TEST_CASE_FIXTURE(Client, "the driver is beyond max_tasks, rests while it waits, and ends with the last transfer") {
  Runtime limited({.workers = 2, .max_tasks = 1, .thread_name = "limited"});
  Handle done = limited.spawn(curl.perform(easy));
  Peer peer = server.next_request();
  CHECK(block_until_threads_rest("limited") >= 2);
  CHECK(to_string(limited.dump()).find("libcurl's sockets and timer") != std::string::npos);
  SUBCASE("that finishes") { peer.respond("x"); }
  SUBCASE("that is cancelled") { done.cancel(); }
  limited.run();
}

TEST_CASE_FIXTURE(Client, "a shutdown cancels transfers, and lets shielded ones finish") {
  Easy farewell(server.url());
  Handle plain = runtime.spawn(curl.perform(easy));
  Peer plain_peer = server.next_request();
  Handle shielded = runtime.spawn(finally(shield(curl.perform(other)), curl.perform(farewell)));
  Peer shielded_peer = server.next_request();

  CHECK(!runtime.shutdown(0s));
  CHECK(plain_peer.sees_close());
  CHECK(is_cancelled(std::move(plain)));
  shielded_peer.respond("shielded");
  shielded_peer.read_header();
  shielded_peer.respond("clean-up");
  CHECK(succeeds(std::move(shielded)));
  CHECK(other.body == "shielded");
  CHECK(farewell.body == "clean-up");
}

TEST_CASE_FIXTURE(Client, "a future that outlives its runtime does not hold up the shutdown") {
  std::optional<Runtime> first(std::in_place, RuntimeOptions{.workers = 1});
  const Spawner late = first->spawner();
  std::optional<Started> started(std::in_place, *first, curl, easy);
  Peer peer = server.next_request();
  first.reset();
  CHECK(started->poller.wakes() == 1);

  SUBCASE("and can be destroyed") {
    started.reset();
    CHECK(peer.sees_close());
  }
  SUBCASE("and can go on in another runtime") {
    peer.respond("moved");
    CHECK(runtime.block_on(started->future));
  }
  SUBCASE("and a clean-up that starts a transfer too late gets an error") {
    started.reset();
    std::error_code error;
    const auto clean_up = [&]() -> Task<> { error = (co_await curl.perform(other)).error(); };
    late.spawn(finally(yield_now(), clean_up()));
    CHECK(error == Errc::runtime_gone);
  }
}

TEST_CASE_FIXTURE(Client, "a socket that is closed unannounced neither spins the driver nor harms its number's heir") {
  static std::atomic<int> number;
  easy.set(
      CURLOPT_SOCKOPTFUNCTION, +[](void*, curl_socket_t socket, curlsocktype) -> int {
        number = socket;
        return CURL_SOCKOPT_OK;
      });
  easy.set(CURLOPT_CLOSESOCKETFUNCTION, +[](void*, curl_socket_t) { return 0; });
  const Started bystander(runtime, curl, other);
  const Peer silent = server.next_request();
  std::optional<Started> started(std::in_place, runtime, curl, easy);
  Peer peer = server.next_request();

  // The number goes to another socket, while a copy keeps the old socket open, as a child process would.
  const Connection heir = runtime.block_on(connect_pair());
  int copy = -1;
  inside(runtime, [&] {
    copy = dup(number);
    CHECK(dup2(heir.server.native_handle(), number) == number);
  });
  {
    const AsyncFd watched(number);
    CHECK(runtime.block_on(watched.writable()));
    peer.send("never read");
    block_until_kernel_reports(copy, POLLIN);
    block_until_threads_rest("client");
    started.reset();

    Handle readable = runtime.spawn(watched.readable());
    block_until_threads_rest("client");
    CHECK(runtime.block_on(heir.client.write_all("for the heir")));
    CHECK(succeeds(std::move(readable)));
  }
  close(number);
  close(copy);
}

TEST_CASE("the child of a fork cannot use its parent's Curl, and closes none of the parent's connections") {
  const ChildResult result = run_in_child([] {
    static int closes = 0;
    std::optional<Curl> curl(std::in_place);
    Easy easy("");
    easy.set(
        CURLOPT_CLOSESOCKETFUNCTION, +[](void*, curl_socket_t socket) {
          ++closes;
          return close(socket);
        });
    {
      Server server;
      Runtime runtime({.workers = 1});
      easy.set(CURLOPT_URL, server.url().c_str());
      Handle done = runtime.spawn(curl->perform(easy));
      server.next_request().respond("x");
      CHECK(succeeds(std::move(done)));
    }
    if (fork() == 0) {
      try {
        static_cast<void>(block_on(curl->perform(easy)));
      } catch (const UsageError& error) {
        std::fputs(error.what(), stderr);
      }
      curl.reset();
      std::_Exit(closes);
    }
    int status = -1;
    ::wait(&status);
    CHECK(status == 0);
    curl.reset();
    CHECK(closes == 1);
  });
  CHECK_MESSAGE(result.succeeded(), result.output);
  CHECK(result.printed("made before a fork()"));
}

}  // namespace
}  // namespace rouse::test
