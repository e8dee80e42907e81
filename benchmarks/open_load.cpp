// Loads an HTTP server on loopback in an open loop, and prints its latency as JSON. One request in a hundred is for
// /compute, and the others are for /.
//
// Every request's time is planned beforehand, and its latency counts from that time. So a server that falls behind
// cannot slow the arrivals and hide its queue. The program uses bare epoll, to be independent of what it measures.
#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

/// This is more than one thread can send, and it bounds the size of a plan.
constexpr unsigned highest_rate = 1'000'000;
/// The servers close a connection that has been idle for 30 s, and a light load leaves most of the pool idle.
constexpr unsigned longest_run_ms = 20'000;
/// Sending and reading take turns in batches of this size, so that neither delays the other for long.
constexpr std::size_t batch = 16;

struct Settings {
  std::uint16_t port = 0;
  unsigned rate = 0;  ///< Zero means a closed loop.
  unsigned run_ms = 2'000;
  unsigned grace_ms = 10'000;
  std::size_t connections = 2'048;
  std::uint64_t seed = 1;
  bool spins = false;
};

struct Page {
  std::string_view request, length_field, content;
};
constexpr Page hello{"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "\r\nContent-Length: 17\r\n", "Hello from rouse\n"};
constexpr Page compute{"GET /compute HTTP/1.1\r\nHost: localhost\r\n\r\n", "\r\nContent-Length: 18\r\n",
                       "Computed for 1 ms\n"};

struct Request {
  const Page* page;
  nanoseconds due;  ///< This counts from the start of the run.
};

template <class Number>
Number checked(Number result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::system_category(), call);
  return result;
}

/// Plans Poisson arrivals, with one request for /compute at a random place in each hundred. In a closed loop every
/// request is due at once, so each is sent as soon as a connection is free.
std::vector<Request> plan_requests(const Settings& settings) {
  const std::size_t rate = settings.rate == 0 ? highest_rate : settings.rate;
  std::vector<Request> plan(std::max<std::size_t>(1, rate * settings.run_ms / 1000), {&hello, 0ns});
  std::mt19937_64 random(settings.seed);
  for (std::size_t first = 0; first + 100 <= plan.size(); first += 100) plan[first + random() % 100].page = &compute;
  if (settings.rate == 0) return plan;
  std::exponential_distribution<double> gap(settings.rate / 1e9);
  double due = 0;
  for (Request& request : plan) request.due = nanoseconds(static_cast<std::int64_t>(due += gap(random)));
  return plan;
}

/// Returns false if more of the response is to come. Throws if the response is not the page.
bool is_complete(std::string_view response, const Page& page) {
  const std::size_t blank_line = response.find("\r\n\r\n");
  if (blank_line == std::string_view::npos && response.size() < 1024) return false;
  if (blank_line != std::string_view::npos && response.starts_with("HTTP/1.1 200 ") &&
      response.find(page.length_field) < blank_line) {
    const std::string_view content = response.substr(blank_line + 4);
    if (page.content.starts_with(content)) return content == page.content;
  }
  throw std::runtime_error(fmt::format("wrong response to\n{}It was:\n{}", page.request, response));
}

/// Keep-alive connections that each carry one request at a time. They stay open until the process ends.
class Pool {
 public:
  /// Each connection is used once here, so that the run does not pay for accepting it.
  explicit Pool(const Settings& settings) : connections_(settings.connections), spins_(settings.spins) {
    const sockaddr_in address{AF_INET, htons(settings.port), {htonl(INADDR_LOOPBACK)}, {}};
    const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(settings.grace_ms);
    const int on = 1;
    for (Connection& connection : connections_) {
      connection.fd = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
      checked(setsockopt(connection.fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
      checked(setsockopt(connection.fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &settings.grace_ms, sizeof settings.grace_ms),
              "setsockopt");
      checked(connect(connection.fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
      epoll_event event{EPOLLIN, {&connection}};
      checked(epoll_ctl(epoll_, EPOLL_CTL_ADD, connection.fd, &event), "epoll_ctl");
      free_.push_back(&connection);
      send(hello, Clock::now());
      finish(deadline);
    }
    latencies_.clear();
  }

  bool has_free() const { return !free_.empty(); }
  std::vector<nanoseconds>& latencies() { return latencies_; }

  void send(const Page& page, Clock::time_point due) {
    Connection& connection = *free_.back();
    free_.pop_back();
    connection.page = &page;
    connection.due = due;
    ++in_flight_;
    // The socket's buffer is empty, so the whole request fits.
    checked(::send(connection.fd, page.request.data(), page.request.size(), MSG_NOSIGNAL), "send");
  }

  /// Reads a batch of responses. If there is none, it may wait for one, but not past `until`.
  void receive(Clock::time_point until) {
    std::array<epoll_event, batch> events;
    const int count = checked(epoll_wait(epoll_, events.data(), batch, 0), "epoll_wait");
    for (const epoll_event& event : std::span(events).first(count)) read(*static_cast<Connection*>(event.data.ptr));
    const nanoseconds left = until - Clock::now();
    if (count > 0 || spins_ || left <= 0ns) return;
    // The timeout of epoll_wait is in milliseconds, which is too coarse.
    pollfd readable{epoll_, POLLIN, 0};
    const timespec timeout{left / 1s, (left % 1s).count()};
    checked(ppoll(&readable, 1, &timeout, nullptr), "ppoll");
  }

  void check_deadline(Clock::time_point deadline) const {
    if (Clock::now() > deadline)
      throw std::runtime_error(fmt::format("missing responses: {} in flight at the end of --grace-ms", in_flight_));
  }

  /// Waits for the responses to all requests that have been sent.
  void finish(Clock::time_point deadline) {
    while (in_flight_ > 0) {
      check_deadline(deadline);
      receive(deadline);
    }
  }

 private:
  struct Connection {
    int fd = -1;
    const Page* page = nullptr;  ///< This is null while the connection is free.
    Clock::time_point due;
    std::string response;
  };

  void read(Connection& connection) {
    std::array<char, 1024> buffer;
    const ssize_t count = checked(recv(connection.fd, buffer.data(), buffer.size(), MSG_DONTWAIT), "recv");
    if (count == 0) throw std::runtime_error("the server closed a connection");
    if (!connection.page) throw std::runtime_error("the server sent a response without a request");
    if (!is_complete(connection.response.append(buffer.data(), count), *connection.page)) return;
    latencies_.push_back(Clock::now() - connection.due);
    connection.response.clear();
    connection.page = nullptr;
    free_.push_back(&connection);
    --in_flight_;
  }

  int epoll_ = checked(epoll_create1(0), "epoll_create1");
  std::vector<Connection> connections_;
  std::vector<Connection*> free_;
  std::size_t in_flight_ = 0;
  std::vector<nanoseconds> latencies_;
  bool spins_;
};

/// Returns the time in microseconds that `thousandths` of the times do not exceed.
double percentile(std::vector<nanoseconds>& times, std::size_t thousandths) {
  const auto nth = times.begin() + static_cast<std::ptrdiff_t>((times.size() * thousandths + 999) / 1000 - 1);
  std::ranges::nth_element(times, nth);
  return std::chrono::duration<double, std::micro>(*nth).count();
}

void run_load(const Settings& settings) {
  const std::vector<Request> plan = plan_requests(settings);
  Pool pool(settings);
  std::vector<nanoseconds> send_delays;
  send_delays.reserve(plan.size());
  pool.latencies().reserve(plan.size());

  const Clock::time_point start = Clock::now();
  const Clock::time_point end = start + std::chrono::milliseconds(settings.run_ms);
  const Clock::time_point deadline = end + std::chrono::milliseconds(settings.grace_ms);
  Clock::time_point last_exhausted = start;
  std::size_t waited = 0;
  for (auto next = plan.begin();;) {
    for (std::size_t i = 0; i < batch && next != plan.end() && pool.has_free(); ++i, ++next) {
      const Clock::time_point due = start + next->due;
      const nanoseconds delay = Clock::now() - due;
      if (delay < 0ns) break;
      if (due < last_exhausted) ++waited;
      send_delays.push_back(delay);
      pool.send(*next->page, due);
    }
    if (next == plan.end() || (settings.rate == 0 && Clock::now() > end)) break;
    pool.check_deadline(deadline);
    const bool is_exhausted = !pool.has_free();
    pool.receive(is_exhausted ? deadline : std::min(deadline, start + next->due));
    if (is_exhausted) last_exhausted = Clock::now();
  }
  pool.finish(deadline);

  std::vector<nanoseconds>& latencies = pool.latencies();
  fmt::print(R"({{"requests": {}, "rate": {:.0f})", latencies.size(),
             static_cast<double>(latencies.size()) / ((Clock::now() - start) / 1.0s));
  if (settings.rate > 0) {
    fmt::print(R"(, "p50_us": {:.1f}, "p99_us": {:.1f}, "p999_us": {:.1f}, "send_delay_p99_us": {:.1f}, "waited": {})",
               percentile(latencies, 500), percentile(latencies, 990), percentile(latencies, 999),
               percentile(send_delays, 990), waited);
  }
  fmt::print("}}\n");
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Loads `http_server --compute-page`, or a peer of it, on 127.0.0.1. Prints the figures as JSON.");
  app.add_option("--port", settings.port)->required();
  CLI::App* mode = app.add_option_group("Mode")->require_option(1);
  mode->add_option("--rate", settings.rate, "Requests a second, in an open loop")->check(CLI::Range(1U, highest_rate));
  mode->add_flag("--closed-loop")->description("Finds the capacity, by keeping every connection busy");
  app.option_defaults()->always_capture_default();
  app.add_option("--run-ms", settings.run_ms)->check(CLI::Range(1U, longest_run_ms));
  app.add_option("--grace-ms", settings.grace_ms, "Limits the time for connecting, and for responses after the run")
      ->check(CLI::Range(1, 600'000));
  app.add_option("--connections", settings.connections)->check(CLI::Range(1, 16'000));
  app.add_option("--seed", settings.seed);
  app.add_flag("--spin", settings.spins, "Never sleeps, which is more punctual but needs a CPU of its own");
  CLI11_PARSE(app, argc, argv);

  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  open_files.rlim_cur = open_files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &open_files);
  // By default the kernel may end a sleep 50 µs late, which would count as the server's latency.
  prctl(PR_SET_TIMERSLACK, 1UL);
  try {
    run_load(settings);
  } catch (const std::exception& error) {
    fmt::print(stderr, "open-load: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
