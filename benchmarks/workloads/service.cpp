// The workloads that have the shapes of a service: requests, timers that fire, files, and latency beside computation.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>
#include <thread>

#include "workloads/workloads.hpp"

namespace workloads {
namespace {

using namespace std::chrono_literals;

void compute(std::chrono::nanoseconds time) { spin_until(std::chrono::steady_clock::now() + time); }

rouse::Task<std::uint64_t> compute_and_yield(std::chrono::nanoseconds slice) {
  for (;;) {
    compute(slice);
    co_await rouse::yield_now();
  }
}

/// Starts tasks that compute for `slice` and yield, until the runtime ends.
void keep_busy(rouse::Runtime& runtime, std::uint64_t tasks, std::chrono::nanoseconds slice) {
  runtime.spawn(fan_out(tasks, [slice](std::uint64_t) { return compute_and_yield(slice); }));
}

Measurement ninetieth_percentile(std::vector<double> times) {
  std::ranges::sort(times);
  return {times[times.size() * 9 / 10], times.size()};
}

struct Increment {
  std::uint64_t value;
  rouse::OneshotSender<std::uint64_t> reply;
};

rouse::Task<> answer_increments(rouse::Receiver<Increment> requests) {
  for (;;) {
    std::optional<Increment> request = co_await requests.recv();
    if (!request) co_return;
    request->reply.send(request->value + 1).value();
  }
}

rouse::Task<std::uint64_t> request_increments(rouse::Sender<Increment> requests, std::uint64_t count) {
  std::uint64_t value = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    auto reply = rouse::oneshot<std::uint64_t>();
    // The request has a name because g++ 12 destroys a temporary aggregate twice in a `co_await` expression.
    Increment request{value, std::move(reply.first)};
    (co_await requests.send(std::move(request))).value();
    value = (co_await reply.second).value();
  }
  co_return value;
}

rouse::Task<std::uint64_t> call_one_actor(std::uint64_t clients, std::uint64_t count) {
  auto requests = rouse::channel<Increment>(1024);
  rouse::spawn(answer_increments(std::move(requests.second)));
  const auto client = [&requests, count](std::uint64_t) { return request_increments(requests.first, count); };
  co_return co_await fan_out(clients, client);
}

rouse::Task<std::uint64_t> add_up_broadcasts(rouse::BroadcastReceiver<std::uint64_t> numbers) {
  for (std::uint64_t sum = 0;;) {
    const rouse::Result<std::uint64_t> number = co_await numbers.recv();
    if (!number) co_return sum;
    sum += *number;
  }
}

rouse::Task<std::uint64_t> broadcast_ones(std::uint64_t receivers, std::uint64_t messages) {
  rouse::BroadcastSender<std::uint64_t> sender = rouse::broadcast<std::uint64_t>(16'384).first;
  std::vector<rouse::JoinHandle<std::uint64_t>> handles;
  while (handles.size() < receivers) handles.push_back(rouse::spawn(add_up_broadcasts(sender.subscribe())));
  for (std::uint64_t i = 0; i < messages; ++i) {
    sender.send(1U).value();
    co_await rouse::yield_now();
  }
  sender = {};
  std::uint64_t sum = 0;
  for (auto& handle : handles) sum += co_await std::exchange(handle, {});
  co_return sum;
}

rouse::Task<std::uint64_t> blocking_calls(std::uint64_t count) {
  std::uint64_t sum = 0;
  for (std::uint64_t i = 0; i < count; ++i) sum += co_await rouse::spawn_blocking([] { return 1U; });
  co_return sum;
}

constexpr std::size_t file_block_bytes = 4096;
constexpr std::uint64_t file_blocks = 16'384;

/// The file has just been written, so it is in the page cache. It has no name, so nothing is left behind.
rouse::Task<rouse::File> cached_file() {
  const std::string path = std::filesystem::temp_directory_path() / ("yardstick-" + std::to_string(getpid()));
  const rouse::OpenOptions options{.create_new = true};
  rouse::File file = *co_await rouse::File::open(path, options);
  std::filesystem::remove(path);
  const std::vector<unsigned char> ones(file_block_bytes * file_blocks, 1);
  (co_await file.write_at(ones, 0)).value();
  co_return file;
}

rouse::Task<std::uint64_t> read_blocks(rouse::File file, std::uint64_t first, std::uint64_t count) {
  std::vector<unsigned char> buffer(file_block_bytes);
  std::uint64_t sum = 0;
  for (std::uint64_t i = first; i < first + count; ++i) {
    const std::size_t bytes = *co_await file.read_at(buffer, i * 7919 % file_blocks * file_block_bytes);
    if (bytes == buffer.size()) sum += buffer[0];
  }
  co_return sum;
}

rouse::Task<std::uint64_t> scattered_sleeps(std::uint64_t task, std::uint64_t count) {
  for (std::uint64_t i = 0; i < count; ++i)
    co_await rouse::sleep(std::chrono::microseconds(1000 + (task * 7919 + i * 104'729) % 200'000));
  co_return count;
}

template <class Number>
Number or_throw(Number result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::system_category(), call);
  return result;
}

/// Returns an ordinary blocking socket, so that the client's end takes no help from the runtime.
int connect_to_loopback(std::uint16_t port) {
  const int fd = or_throw(socket(AF_INET, SOCK_STREAM, 0), "socket");
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  or_throw(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  const int on = 1;
  or_throw(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  return fd;
}

constexpr auto pipeline_stage = 200us;

rouse::Task<> first_stage(rouse::Sender<std::uint64_t> items, std::uint64_t count) {
  for (std::uint64_t i = 0; i < count; ++i) {
    compute(pipeline_stage);
    (co_await items.send(i)).value();
  }
}

rouse::Task<std::uint64_t> both_stages(std::uint64_t count) {
  auto items = rouse::channel<std::uint64_t>(1);
  rouse::spawn(first_stage(std::move(items.first), count));
  for (std::uint64_t sum = 0;;) {
    const std::optional<std::uint64_t> item = co_await items.second.recv();
    if (!item) co_return sum;
    compute(pipeline_stage);
    sum += *item;
  }
}

}  // namespace

Measurement actor(rouse::Runtime& runtime, std::uint64_t clients, std::uint64_t requests) {
  return timed(runtime, clients * requests, call_one_actor(clients, requests));
}

Measurement broadcast(rouse::Runtime& runtime, std::uint64_t receivers, std::uint64_t messages) {
  return timed(runtime, receivers * messages, broadcast_ones(receivers, messages));
}

Measurement blocking(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t calls) {
  return timed(runtime, tasks * calls, fan_out(tasks, [calls](std::uint64_t) { return blocking_calls(calls); }));
}

Measurement file_read(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t reads) {
  const rouse::File file = runtime.block_on(cached_file());
  return timed(runtime, tasks * reads,
               fan_out(tasks, [&](std::uint64_t task) { return read_blocks(file, task * reads, reads); }));
}

Measurement timer_storm(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t sleeps) {
  const double before = process_cpu_nanoseconds();
  const std::uint64_t fired =
      runtime.block_on(fan_out(tasks, [sleeps](std::uint64_t task) { return scattered_sleeps(task, sleeps); }));
  return {(process_cpu_nanoseconds() - before) / static_cast<double>(fired), fired};
}

Measurement busy_timer(rouse::Runtime& runtime, std::uint64_t sleeps) {
  keep_busy(runtime, 1000, 10us);
  return ninetieth_percentile(runtime.block_on(lateness_of_sleeps(1ms, sleeps)));
}

Measurement busy_echo(rouse::Runtime& runtime, std::uint64_t round_trips) {
  const int server = connect_to_loopback(runtime.block_on(start_echo_server(1)).port());
  keep_busy(runtime, 8, 1ms);
  std::vector<double> times;
  while (times.size() < round_trips) {
    std::this_thread::sleep_for(700us);
    const auto start = std::chrono::steady_clock::now();
    char byte = 7;
    or_throw(send(server, &byte, 1, 0), "send");
    if (or_throw(recv(server, &byte, 1, 0), "recv") == 0) throw std::runtime_error("the echo server hung up");
    times.push_back(nanoseconds_since(start));
  }
  close(server);
  return ninetieth_percentile(std::move(times));
}

Measurement pipeline(rouse::Runtime& runtime, std::uint64_t items) { return timed(runtime, items, both_stages(items)); }

}  // namespace workloads
