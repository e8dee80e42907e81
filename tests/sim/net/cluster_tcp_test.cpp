// TCP between the hosts of a cluster. The test's own host is usually the client.
#include <netdb.h>
#include <netinet/tcp.h>

#include <csignal>
#include <set>

#include "sim/net/helpers.hpp"

namespace rouse::test::cluster_tcp {
namespace {

Task<> echo_until_failure(TcpStream stream) { static_cast<void>(co_await copy(stream, stream)); }

void serve_echo() {
  const TcpListener listener = *TcpListener::bind(":7");
  while (Result<TcpStream> stream = wait(listener.accept())) spawn(echo_until_failure(*std::move(stream)));
}

Result<std::string> read_text(const TcpStream& stream, std::size_t size) {
  std::string text(size, ' ');
  return wait(stream.read_exact(text)).transform([&] { return text; });
}

Result<std::string> ask(const TcpStream& stream, std::string_view text) {
  return wait(stream.write_all(text)).and_then([&] { return read_text(stream, text.size()); });
}

bool stays_silent(const TcpStream& stream, Duration length) {
  return wait(timeout(length, stream.readable())).error() == Errc::elapsed;
}

Result<TcpStream> connect_with_user_timeout(std::chrono::milliseconds limit) {
  return wait(TcpStream::connect_with("db:7", {}, [limit](const NewSocket& socket) {
    return socket.set_option(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(limit.count()));
  }));
}

/// An echo server, and the test's connection to it, which is idle.
struct Echo {
  explicit Echo(const LinkOptions& links = {}, const HostOptions& options = {})
      : cluster(links), db(add_started(cluster, "db", serve_echo, options)) {
    CHECK(*ask(client, "hello") == "hello");
    start = Clock::now();
  }
  std::int64_t seconds() const { return std::chrono::round<std::chrono::seconds>(Clock::now() - start).count(); }

  Cluster cluster;
  const Host here = current_host();
  const Host db;
  const TcpStream client = *wait(TcpStream::connect("db:7"));
  Clock::time_point start;
};

TEST_CASE("each host has its own name, addresses, ports and loopback") {
  on_fibers(3, [] {
    Echo echo;
    const Host web = add_started(echo.cluster, "Web", serve_echo);
    CHECK(echo.client.peer_address() == echo.db.address().with_port(7));
    CHECK(echo.client.local_address().with_port(0) == echo.here.address());
    CHECK(*wait(resolve("wEB:1")) == std::vector{web.address().with_port(1)});
    CHECK(wait(TcpStream::connect(web.ipv6_address().with_port(7)))->local_address().with_port(0) ==
          echo.here.ipv6_address());
    CHECK(wait(TcpStream::connect("localhost:7")).error() == std::errc::connection_refused);
    CHECK(wait(TcpStream::connect("nobody:7")).error() == std::error_code(EAI_NONAME, resolver_category()));
    CHECK(wait(TcpStream::connect("192.0.2.1:7")).error() == std::errc::network_unreachable);
    CHECK(TcpListener::bind("db:8").error() == std::errc::address_not_available);
    CHECK(wait(TcpStream::connect_with("db:7", {.local_address = web.address()})).error() ==
          std::errc::address_not_available);
    CHECK(wait(TcpStream::connect_with("db:7", {.local_address = address_of("127.0.0.1:0")})).error() ==
          std::errc::invalid_argument);
    for (const char* taken : {"DB", "test", "localhost"}) CHECK_MISUSE(echo.cluster.add(taken, stay_up), "is taken");

    const TcpListener inside = *TcpListener::bind("localhost:8");
    const TcpListener outside = *TcpListener::bind("test:9");
    echo.cluster.isolate(echo.db);
    run_on(web, [&] {
      CHECK(wait(TcpStream::connect("test:8")).error() == std::errc::connection_refused);
      CHECK(wait(TcpStream::connect("test:9")).has_value());
      CHECK_MISUSE(static_cast<void>(wait(outside.accept())), "a socket of the host test was used on the host Web");
    });
    run_on(echo.db, [] {
      for (const char* own : {"localhost:7", "db:7", ":7"}) CHECK(*ask(*wait(TcpStream::connect(own)), "me") == "me");
    });
  });
}

TEST_CASE("a cluster that is gone leaves no name, partition or link behind") {
  on_fibers(2, [] {
    for (int round = 0; round < 2; ++round) {
      Echo echo;
      echo.cluster.isolate(echo.here);
    }
    const TcpListener listener = *TcpListener::bind("db:7");
    CHECK(wait(TcpStream::connect("db:7")).has_value());
  });
}

TEST_CASE("a link's latency is in true time, and is the link's own") {
  on_fibers(5, [] {
    Echo echo({.latency = 1s, .jitter = 0s}, {.clock_offset = 100h, .clock_drift = 1});
    const Host near = add_started(echo.cluster, "near", serve_echo);
    echo.cluster.set_link(near, echo.here, {});
    CHECK(*ask(*wait(TcpStream::connect("near:7")), "x") == "x");
    CHECK(echo.seconds() == 0);
    CHECK(*ask(*wait(TcpStream::connect("db:7")), "x") == "x");
    CHECK(echo.seconds() == 4);
  });
}

TEST_CASE("TCP delivers everything in order over a bad link, and through partitions of each kind") {
  on_fibers(8, [] {
    Echo echo({.loss = 0.2, .duplication = 0.5, .reordering = 0.5});
    const std::string text = numbered_text(150'000);
    auto writing = spawn(echo.client.write_all(text));
    auto reading = spawn(fiber([&] { return read_text(echo.client, text.size()); }));
    for (int round = 0; round < 9; ++round) {
      wait(sleep(round * 1ms));
      if (round % 3 != 0) echo.cluster.partition_one_way(echo.db, echo.here);
      if (round % 3 != 1) echo.cluster.partition_one_way(echo.here, echo.db);
      wait(sleep(1s));
      echo.cluster.heal();
    }
    CHECK((*wait(reading) == text));
    CHECK(wait(writing).has_value());
  });
}

TEST_CASE("a partition holds what is in flight, until the first retransmission after the heal") {
  on_fibers(5, [] {
    Echo echo;
    wait(echo.client.write_all("held")).value();
    echo.cluster.partition(echo.here, echo.db);
    auto connecting = spawn(TcpStream::connect("db:7"));
    CHECK(stays_silent(echo.client, 10s));
    echo.cluster.heal(echo.db, echo.here);
    CHECK(*read_text(echo.client, 4) == "held");
    CHECK(echo.seconds() == 13);
    CHECK(wait(connecting).has_value());
    CHECK(echo.seconds() == 15);
  });
}

TEST_CASE("a long partition of either direction times out a connect and a write, but not an idle connection") {
  for (const bool cuts_way_back : {false, true}) {
    on_fibers(3, [&] {
      Echo echo;
      const TcpStream idle = *wait(TcpStream::connect("db:7"));
      const TcpStream hasty = *connect_with_user_timeout(5s);
      echo.cluster.partition_one_way(cuts_way_back ? echo.db : echo.here, cuts_way_back ? echo.here : echo.db);
      wait(echo.client.write_all("x")).value();
      CHECK(ask(hasty, "x").error() == std::errc::timed_out);
      CHECK(echo.seconds() == 5);
      CHECK(wait(TcpStream::connect("db:7")).error() == std::errc::timed_out);
      CHECK(echo.seconds() == 5 + 127);
      CHECK(read_text(echo.client, 1).error() == std::errc::timed_out);
      CHECK(echo.seconds() == 925);
      CHECK(ask(echo.client, "x").error() == std::errc::broken_pipe);
      echo.cluster.heal();
      CHECK(*ask(idle, "x") == "x");
    });
  }
}

TEST_CASE("a crash is silence, and the restarted host answers a write with a reset") {
  on_fibers(10, [] {
    Echo echo;
    const TcpStream early_writer = *wait(TcpStream::connect("db:7"));
    wait(echo.db.crash());
    CHECK(wait(TcpStream::connect("db:7")).error() == std::errc::timed_out);
    wait(early_writer.write_all("x")).value();
    CHECK(stays_silent(early_writer, 1min));
    auto connecting = spawn(TcpStream::connect("db:8"));
    echo.db.restart();
    CHECK(wait(connecting).error() == std::errc::connection_refused);
    CHECK(read_text(early_writer, 1).error() == std::errc::connection_reset);
    CHECK(stays_silent(echo.client, 1000h));
    CHECK(ask(echo.client, "x").error() == std::errc::connection_reset);
    CHECK(*ask(*wait(TcpStream::connect("db:7")), "x") == "x");
  });
}

TEST_CASE("a crash may lose the last writes, but never a write before one that arrives") {
  std::set<std::string> outcomes;
  on_fibers(30, [&] {
    Cluster cluster({.latency = 1s});
    const TcpListener listener = *TcpListener::bind(":7");
    const Host db = add_started(cluster, "db", [] {
      const TcpStream stream = *wait(TcpStream::connect("test:7"));
      for (const std::string_view letter : {"a", "b"}) wait(stream.write_all(letter)).value();
      wait(stay_up());
    });
    const TcpStream stream = *wait(listener.accept());
    wait(sleep(10ms));
    wait(db.crash());
    wait(sleep(1h));
    std::string text(9, ' ');
    text.resize(wait(timeout(1s, stream.peek(text))).value_or(0));
    outcomes.insert(text);
  });
  CHECK(outcomes == std::set<std::string>{"", "a", "ab"});
}

TEST_CASE("a reset that a partition has swallowed is asked for again") {
  on_fibers(3, [] {
    Echo echo({.latency = 1s});
    wait(echo.db.crash());
    echo.db.restart();
    wait(echo.client.write_all("x")).value();
    wait(sleep(1500ms));
    echo.cluster.partition(echo.here, echo.db);
    CHECK(stays_silent(echo.client, 10s));
    echo.cluster.heal();
    CHECK(read_text(echo.client, 1).error() == std::errc::connection_reset);
  });
}

TEST_CASE("keep-alive finds a crash, a restart and a partition, and survives a short one") {
  struct Case {
    void (*fault)(Echo&);
    std::errc error;
    int seconds;
  };
  const auto restart = [](Echo& echo) {
    wait(echo.db.crash());
    echo.db.restart();
  };
  const auto two_partitions = [](Echo& echo) {
    echo.cluster.isolate(echo.db);
    wait(sleep(75s));
    echo.cluster.heal();
    wait(sleep(100s));  // the probes at 80 s and 140 s are answered
    echo.cluster.partition_one_way(echo.db, echo.here);
  };
  const auto lose_everything = [](Echo& echo) { echo.cluster.set_link(echo.db, echo.here, {.loss = 1}); };
  for (const Case& each :
       {Case{[](Echo& echo) { wait(echo.db.crash()); }, std::errc::timed_out, 120},
        Case{restart, std::errc::connection_reset, 60}, Case{two_partitions, std::errc::timed_out, 140 + 120},
        Case{lose_everything, std::errc::timed_out, 120}}) {
    on_fibers(3, [&] {
      Echo echo;
      echo.client.set_keep_alive({.idle = 60s, .interval = 10s, .probes = 6}).value();
      each.fault(echo);
      CHECK(read_text(echo.client, 1).error() == each.error);
      CHECK(echo.seconds() == each.seconds);
    });
  }
}

TEST_CASE("TCP_USER_TIMEOUT overrides the number of keep-alive probes, but does not prolong a connect") {
  on_fibers(2, [] {
    Echo echo;
    const TcpStream stream = *connect_with_user_timeout(195s);
    stream.set_keep_alive({.idle = 60s, .interval = 10s, .probes = 2}).value();
    wait(echo.db.crash());
    CHECK(read_text(stream, 1).error() == std::errc::timed_out);
    CHECK(echo.seconds() == 200);
    CHECK(connect_with_user_timeout(195s).error() == std::errc::timed_out);
    CHECK(echo.seconds() == 200 + 127);
  });
}

TEST_CASE("TCP_USER_TIMEOUT ends a write to a host that reads nothing, but not to one that reads slowly") {
  on_fibers(2, [] {
    Cluster cluster;
    const Host db = add_started(cluster, "db", [] {
      const TcpListener listener = *TcpListener::bind(":7");
      const TcpStream stream = *wait(listener.accept());
      while (read_text(stream, 20'000)) wait(sleep(4s));
    });
    const TcpStream stream = connect_with_user_timeout(5s).value();
    const std::string text(3 * NetworkOptions().window, 'x');
    CHECK(wait(stream.write_all(text)).has_value());
    db.pause();
    CHECK(wait(stream.write_all(text)).error() == std::errc::timed_out);
  });
}

TEST_CASE("keep-alive on a healthy connection does not hide a deadlock") {
  const auto test = [] {
    const Echo echo;
    echo.client.set_keep_alive().value();
    static_cast<void>(read_text(echo.client, 1));
  };
  CHECK_THROWS_AS(on_fibers(1, test), Deadlock);
}

TEST_CASE("the kernel closes the sockets of a killed program, and a connection can be reset") {
  on_fibers(5, [] {
    Echo echo;
    echo.db.signal(SIGKILL);
    CHECK(read_text(echo.client, 1).error() == Errc::end_of_stream);
    CHECK(wait(TcpStream::connect("db:7")).error() == std::errc::connection_refused);
    echo.db.restart();
    const Host web = add_started(echo.cluster, "web", serve_echo);
    const TcpStream to_db = *wait(TcpStream::connect("db:7"));
    const TcpStream to_web = *wait(TcpStream::connect("web:7"));
    wait(to_db.write_all("lost")).value();
    echo.cluster.reset_connections(echo.db, echo.here);
    CHECK(read_text(to_db, 1).error() == std::errc::connection_reset);
    CHECK(*ask(to_web, "x") == "x");
  });
}

/// Uses the network during a drain, which a shield lets it do.
Task<> say_goodbye(const TcpStream& stream, const TcpListener& listener, std::vector<std::error_code>& errors) {
  co_await sleep(1s);
  errors.push_back((co_await stream.write_all("goodbye")).error());
  errors.push_back(stream.shutdown_write().error());
  errors.push_back((co_await listener.accept()).error());
  errors.push_back((co_await TcpStream::connect("test:7")).error());
  errors.push_back(TcpListener::bind(":8").error());
  errors.push_back(UdpSocket::bind(":8").error());
}

TEST_CASE("no call of a dead program reaches the network") {
  for (const bool crashes : {false, true}) {
    on_fibers(3, [&] {
      std::vector<std::error_code> errors;
      Cluster cluster;
      const TcpListener listener = *TcpListener::bind(":7");
      const Host db = add_started(cluster, "db", [&] {
        const TcpListener own = *TcpListener::bind(":7");
        const TcpStream stream = *wait(TcpStream::connect("test:7"));
        wait(shield(say_goodbye(stream, own, errors)));
      });
      const TcpStream stream = *wait(listener.accept());
      crashes ? wait(db.crash()) : db.signal(SIGKILL);
      wait(db.stopped());
      REQUIRE(errors.size() == 6);
      for (std::size_t i = 0; i < 3; ++i)
        CHECK((errors[i] == Errc::closed && errors[i + 3] == std::errc::network_down));
      CHECK((crashes ? stays_silent(stream, 1h) : read_text(stream, 1).error() == Errc::end_of_stream));
    });
  }
}

TEST_CASE("a paused host accepts and receives until its buffers are full, and its crash ends a blocked write") {
  on_fibers(3, [] {
    Cluster cluster;
    const Host db = add_started(cluster, "db", [] {
      const TcpListener listener = *TcpListener::bind(":7", {.backlog = 1});
      wait(stay_up());
    });
    db.pause();
    const TcpStream first = *wait(TcpStream::connect("db:7"));
    const TcpStream second = *wait(TcpStream::connect("db:7"));
    CHECK(wait(TcpStream::connect("db:7")).error() == std::errc::timed_out);
    wait(first.write_all(std::string(NetworkOptions().window, 'x'))).value();
    auto blocked = first.write_all("x");
    CHECK(wait(timeout(10h, first.writable())).error() == Errc::elapsed);
    wait(db.crash());
    db.restart();
    CHECK(wait(blocked).error() == std::errc::connection_reset);
  });
}

TEST_CASE("the simulation's refusals and resets strike between hosts too") {
  const auto test = [] {
    Cluster cluster;
    add_started(cluster, "db", serve_echo);
    return wait(TcpStream::connect("db:7")).and_then([](const TcpStream& stream) { return ask(stream, "x"); }).error();
  };
  CHECK(simulate(1, fiber(test), {.network = {.refusals = 1}}) == std::errc::connection_refused);
  CHECK(simulate(1, fiber(test), {.network = {.resets = 1}}) == std::errc::connection_reset);
}

TEST_CASE("under injected faults no byte is ever wrong, and every client recovers") {
  on_fibers(10, [] {
    std::array<int, 2> answers{};
    Cluster cluster;
    add_started(cluster, "db", serve_echo);
    for (int& count : answers) {
      add_started(cluster, "client" + std::to_string(&count - answers.data()), [&count] {
        for (;; wait(sleep(200ms))) {
          const Result<TcpStream> stream = wait(TcpStream::connect("db:7"));
          if (stream) static_cast<void>(stream->set_keep_alive({.idle = 1s, .interval = 1s, .probes = 2}));
          for (; stream; wait(sleep(200ms))) {
            const Result<std::string> answer = ask(*stream, std::to_string(count));
            if (!answer) break;
            CHECK(*answer == std::to_string(count++));
          }
        }
      });
    }
    wait(cluster.inject_faults(10s, {.longest = 1s}));
    const std::array<int, 2> before = answers;
    wait(sleep(10s));
    CHECK((answers[0] > before[0] + 1 && answers[1] > before[1] + 1));
  });
}

}  // namespace
}  // namespace rouse::test::cluster_tcp
