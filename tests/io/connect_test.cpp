// The options of new sockets, and the race between a host's addresses.
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <rouse/detail/thread/thread_context.hpp>

#include "io/descriptor.hpp"
#include "sockets.hpp"

namespace rouse::test {
namespace {

/// A network in which each address answers as its script says, on the simulator's clock. Every name has all of the
/// addresses.
class ScriptedNetwork final : public detail::Network {
 public:
  struct Answer {
    const char* address;
    std::chrono::milliseconds after = 1h;
    int error = 0;
  };

  explicit ScriptedNetwork(std::vector<Answer> script) : script_(std::move(script)) {}

  /// Connects to a name, and returns the log.
  Strings run(Duration limit = 10s) {
    simulate(1, fiber([&] {
               Network* const simulated = std::exchange(detail::thread_context().services.network, this);
               const Result<TcpStream> stream = wait(timeout(limit, TcpStream::connect("host:80")));
               note(stream ? "got " + stream->peer_address().ip() : stream.error().message());
               detail::thread_context().services.network = simulated;
             }));
    return log_;
  }

 private:
  class Socket final : public detail::Descriptor {
   public:
    Socket(ScriptedNetwork& network, Answer answer) : network_(network), answer_(answer) {}

    detail::Raw connect() noexcept override { return Clock::now() >= answers_at_ ? -answer_.error : -EAGAIN; }
    Result<void> ensure_registered() override { return {}; }
    detail::CallResult receive(std::span<std::byte>) noexcept override { return -EINVAL; }
    detail::Raw send(std::span<const Bytes>) noexcept override { return -EINVAL; }
    detail::Raw accept(std::shared_ptr<Descriptor>&) noexcept override { return -EINVAL; }
    detail::Raw shutdown_write() noexcept override { return -EINVAL; }
    int take_error() noexcept override { return 0; }
    detail::Raw set_option(int, int, int) noexcept override { return 0; }
    int native_handle() const noexcept override { return -1; }

    static Task<> answer(std::shared_ptr<Socket> socket) {
      co_await sleep_until(socket->answers_at_);
      socket->readiness.notify({.writable = true});
    }

   private:
    void release() noexcept override { network_.note("close " + peer.ip()); }

    ScriptedNetwork& network_;
    Answer answer_;
    Clock::time_point answers_at_ = Clock::now() + answer_.after;
  };

  Result<std::shared_ptr<detail::Descriptor>> socket_for(const SocketAddress& peer) override {
    note("open " + peer.ip());
    const auto is_peer = [&](const Answer& answer) { return address_of(answer.address) == peer; };
    auto socket = std::make_shared<Socket>(*this, *std::ranges::find_if(script_, is_peer));
    socket->peer = peer;
    spawn(Socket::answer(socket));
    return socket;
  }

  Result<std::vector<SocketAddress>> look_up(const std::string&) override {
    std::vector<SocketAddress> addresses;
    std::ranges::transform(script_, std::back_inserter(addresses), address_of, &Answer::address);
    return addresses;
  }

  Result<std::shared_ptr<detail::Descriptor>> listen(const SocketAddress&, const ListenOptions&,
                                                     const SocketSetup&) override {
    return std::errc::operation_not_supported;
  }

  Result<std::shared_ptr<detail::Descriptor>> bind_udp(const SocketAddress&, const UdpOptions&,
                                                       const SocketSetup&) override {
    return std::errc::operation_not_supported;
  }

  /// The simulator's timers are a little late, so the log has the time in tens of milliseconds, rounded down.
  void note(const std::string& event) {
    if (log_.empty()) start_ = Clock::now();
    log_.push_back(std::to_string((Clock::now() - start_) / 10ms * 10) + ' ' + event);
  }

  std::vector<Answer> script_;
  Clock::time_point start_;
  Strings log_;
};

std::string joined_log(const Strings& log) {
  std::string text;
  for (const std::string& line : log) text += (text.empty() ? "" : ", ") + line;
  return text;
}

std::string race_of(std::vector<ScriptedNetwork::Answer> script, Duration limit = 10s) {
  return joined_log(ScriptedNetwork(std::move(script)).run(limit));
}

}  // namespace

TEST_CASE("the families take turns, 250 ms apart, and the losers are closed before the winner is returned") {
  CHECK(race_of({{"[::2]:80"}, {"[::3]:80"}, {"[::4]:80", 100ms}, {"[::5]:80"}, {"127.0.0.2:80"}}) ==
        "0 open ::2, 250 open 127.0.0.2, 500 open ::3, 750 open ::4, 850 close ::2, 850 close 127.0.0.2, "
        "850 close ::3, 850 got ::4, 850 close ::4");
  CHECK(race_of({{"127.0.0.2:80", 600ms}, {"127.0.0.3:80"}, {"[::2]:80"}}) ==
        "0 open 127.0.0.2, 250 open ::2, 500 open 127.0.0.3, 600 close ::2, 600 close 127.0.0.3, 600 got 127.0.0.2, "
        "600 close 127.0.0.2");
  CHECK(race_of({{"[::2]:80", 200ms}, {"127.0.0.2:80", 0ms}}) == "0 open ::2, 200 got ::2, 200 close ::2");
}

TEST_CASE("a failure starts the next attempt at once, and the delay counts from there") {
  CHECK(race_of({{"[::2]:80", 0ms, ENETUNREACH},
                 {"[::3]:80", 350ms, ECONNREFUSED},
                 {"[::4]:80"},
                 {"[::5]:80"},
                 {"[::6]:80", 0ms}}) ==
        "0 open ::2, 0 close ::2, 0 open ::3, 250 open ::4, 350 close ::3, 350 open ::5, 600 open ::6, 600 close ::4, "
        "600 close ::5, 600 got ::6, 600 close ::6");
}

TEST_CASE("a cancelled race closes every attempt, and starts no more") {
  CHECK(race_of({{"[::2]:80"}, {"[::3]:80"}, {"[::4]:80"}}, 400ms) ==
        "0 open ::2, 250 open ::3, 400 close ::2, 400 close ::3, 400 the deadline has elapsed");
}

TEST_CASE("when every address fails, the error is that of the first one that this machine can reach") {
  CHECK(race_of({{"[::2]:80", 0ms, EADDRNOTAVAIL},
                 {"[::3]:80", 0ms, ENETUNREACH},
                 {"[::4]:80", 900ms, ETIMEDOUT},
                 {"[::5]:80", 0ms, ECONNREFUSED}})
            .ends_with("900 Connection timed out"));
  CHECK(race_of({{"[::2]:80", 0ms, EAFNOSUPPORT}, {"127.0.0.2:80", 0ms, ENETUNREACH}})
            .ends_with("0 Network is unreachable"));
}

TEST_CASE("an address whose backlog is full loses the race, on the kernel") {
  on_kernel([] {
    const TcpListener full = *TcpListener::bind("127.0.0.1:0", {.backlog = 0});
    const TcpStream filler = *wait(TcpStream::connect(full.local_address()));
    block_until_kernel_reports(full.native_handle(), POLLIN);
    const TcpListener free = *TcpListener::bind("127.0.0.1:0");
    const Endpoint both = std::vector{full.local_address(), free.local_address()};
    const std::ptrdiff_t fds_before = count_open_fds();
    const Clock::time_point start = Clock::now();
    const TcpStream stream = *wait(TcpStream::connect(both));
    CHECK(Clock::now() - start >= 250ms);
    CHECK(stream.peer_address() == free.local_address());
    CHECK(count_open_fds() == fds_before + 1);

    auto dropped = TcpStream::connect(both);
    CHECK(has_to_wait(dropped));
    CHECK(std::ranges::count(Description(dropped).entries, "a socket, to write") == 1);
    dropped = {};
    CHECK(count_open_fds() == fds_before + 1);
  });
}

TEST_CASE("a race of more addresses than a poll has budget ends, however the network stalls") {
  const auto scenario = [] {
    const TcpListener listener = *TcpListener::bind("127.0.0.1:80");
    std::vector<SocketAddress> addresses(150, address_of("127.0.0.2:80"));
    addresses.push_back(listener.local_address());
    CHECK(wait(TcpStream::connect(addresses))->peer_address() == listener.local_address());
  };
  explore([&] { return fiber(scenario); },
          {.seeds = 3, .simulation = {.spurious_polls = true, .network = {.stalls = 1, .longest_stall = 10h}}});
}

TEST_CASE("a list of addresses stands for a name") {
  on_kernel_and_simulator([] {
    const TcpListener listener = *TcpListener::bind(std::vector{address_of("127.0.0.2:0"), address_of("127.0.0.3:0")});
    CHECK(listener.local_address().ip() == "127.0.0.2");
    const std::vector<SocketAddress> none;
    CHECK(TcpListener::bind(none).error() == std::errc::destination_address_required);
    CHECK(wait(TcpStream::connect(none)).error() == std::errc::destination_address_required);
  });
}

// qemu-user 7.2 lacks IP_BIND_ADDRESS_NO_PORT.
TEST_CASE("a connection comes from the local address that was asked for" * doctest::skip(under_qemu)) {
  on_kernel_and_simulator([] {
    const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
    const SocketAddress to = listener.local_address();
    const Endpoint two_families = std::vector{address_of("[::1]:0").with_port(to.port()), to};
    const TcpStream client = *wait(TcpStream::connect_with(two_families, {.local_address = address_of("127.0.0.7:0")}));
    CHECK(client.local_address().ip() == "127.0.0.7");
    CHECK(wait(listener.accept())->peer_address() == client.local_address());

    const SocketAddress fixed = address_of("127.0.0.8:0").with_port(to.port());
    CHECK(wait(TcpStream::connect_with(to, {.local_address = fixed}))->local_address() == fixed);
    CHECK(wait(TcpStream::connect_with(to, {.local_address = to})).error() == std::errc::address_in_use);
    CHECK(wait(TcpStream::connect_with(to, {.local_address = address_of("[::1]:0")})).error() ==
          std::errc::address_family_not_supported);
  });
}

TEST_CASE("buffer sizes and a setup's options are set before the socket listens, binds or connects") {
  on_kernel([] {
    const auto setup = [](const NewSocket& socket) {
      sockaddr_in own{};
      socklen_t size = sizeof own;
      CHECK(getsockname(socket.native_handle(), reinterpret_cast<sockaddr*>(&own), &size) == 0);
      CHECK(own.sin_port == 0);
      return socket.set_option(IPPROTO_IP, IP_TTL, 9);
    };
    const auto check = [](int fd) {
      CHECK(option_of(fd, SOL_SOCKET, SO_SNDBUF) == 2 * 10'000);
      CHECK(option_of(fd, SOL_SOCKET, SO_RCVBUF) == 2 * 20'000);
      CHECK(option_of(fd, IPPROTO_IP, IP_TTL) == 9);
    };
    const TcpListener listener =
        *TcpListener::bind_with("127.0.0.1:0", {.send_buffer_size = 10'000, .recv_buffer_size = 20'000}, setup);
    const auto connect = [&]() -> Task<Result<TcpStream>> {
      co_return co_await TcpStream::connect_with(listener.local_address(),
                                                 {.send_buffer_size = 10'000, .recv_buffer_size = 20'000}, setup);
    };
    check(wait(connect())->native_handle());
    check(wait(listener.accept())->native_handle());
    check(UdpSocket::bind_with("127.0.0.1:0", {.send_buffer_size = 10'000, .recv_buffer_size = 20'000}, setup)
              ->native_handle());
  });
}

TEST_CASE("a setup that fails or throws, and a negative size, fail the call") {
  on_kernel_and_simulator([] {
    const TcpListener first = *TcpListener::bind("127.0.0.1:0");
    const TcpListener second = *TcpListener::bind("127.0.0.1:0");
    const Endpoint both = std::vector{first.local_address(), second.local_address()};
    const auto only_second = [&](const NewSocket& socket) -> Result<void> {
      if (socket.address() != second.local_address()) return std::errc::permission_denied;
      return socket.set_option(IPPROTO_TCP, TCP_USER_TIMEOUT, 100'000);
    };
    const auto throwing = [](const NewSocket&) -> Result<void> { throw std::runtime_error("setup"); };
    CHECK(wait(TcpStream::connect_with(both, {}, only_second))->peer_address() == second.local_address());
    const std::ptrdiff_t fds_before = count_open_fds();
    CHECK(TcpListener::bind_with("127.0.0.1:0", {}, only_second).error() == std::errc::permission_denied);
    CHECK_THROWS_WITH(static_cast<void>(wait(TcpStream::connect_with(both, {}, throwing))), "setup");
    CHECK(wait(TcpStream::connect_with(both, {.recv_buffer_size = -1})).error() == std::errc::invalid_argument);
    CHECK(TcpListener::bind("127.0.0.1:0", {.send_buffer_size = -1}).error() == std::errc::invalid_argument);
    CHECK(count_open_fds() == fds_before);
  });
}

TEST_CASE("an address of the wrong family does not hide that the local address or port is unavailable") {
  CHECK(race_of({{"[::2]:80", 0ms, EAFNOSUPPORT}, {"127.0.0.2:80", 0ms, EADDRNOTAVAIL}})
            .ends_with("0 Cannot assign requested address"));
}

// Programs pass these functions by name, which an overload or a further parameter would break.
static_assert(std::same_as<decltype(TcpStream::connect), Task<Result<TcpStream>>(Endpoint)>);
static_assert(std::same_as<decltype(TcpListener::bind), Result<TcpListener>(const Endpoint&, const ListenOptions&)>);
static_assert(std::same_as<decltype(UdpSocket::bind), Result<UdpSocket>(const Endpoint&, const UdpOptions&)>);

}  // namespace rouse::test
