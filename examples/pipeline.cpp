// A pipeline with back-pressure, a plain thread at each end, and a clean shutdown.
//
//   reader thread --lines--> 4 parser tasks --numbers--> writer thread
//
// Both channels are bounded, so a slow stage holds up the stages before it and memory stays small. No stop flag is
// needed: a stage that ends drops its senders and receivers, and its neighbours then see their channels close.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iostream>
#include <limits>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include <rouse/rouse.hpp>

#include "expect.hpp"

namespace {

constexpr std::size_t queue_length = 16;
constexpr std::size_t parsers = 4;
/// The most items that the pipeline can hold: both queues are full, and each parser and the writer hold one item.
constexpr std::size_t most_in_flight = 2 * queue_length + parsers + 1;
constexpr std::size_t endless = std::numeric_limits<std::size_t>::max();

struct Tally {
  std::size_t read = 0;
  std::atomic<std::size_t> written = 0;
  std::size_t largest_lead = 0;  ///< How far the reader was ever ahead of the writer.
  std::uint64_t sum = 0;
  bool all_tasks_ended = false;
};

// Each stage takes its senders and receivers by value, so they are dropped when the stage returns.
// NOLINTBEGIN(performance-unnecessary-value-param)

void read_lines(rouse::Sender<std::string> lines, std::size_t count, Tally& tally) {
  while (tally.read < count) {
    // A plain thread waits for a future with block_on. Blocking here while the queue is full is the back-pressure.
    const rouse::Result<void> sent = rouse::block_on(lines.send(std::to_string(tally.read + 1)));
    if (!sent) return;  // every parser is gone
    ++tally.read;
    tally.largest_lead = std::max(tally.largest_lead, tally.read - tally.written);
  }
}

rouse::Task<> parse_lines(rouse::Receiver<std::string> lines, rouse::Sender<std::uint64_t> numbers) {
  // Each line goes to one parser. recv() gives nullopt once the reader is gone and the queue is empty.
  while (const std::optional<std::string> line = co_await lines.recv()) {
    const rouse::Result<void> sent = co_await numbers.send(std::stoull(*line));
    if (!sent) co_return;  // the writer is gone
  }
}

void write_numbers(rouse::Receiver<std::uint64_t> numbers, std::size_t count, Tally& tally) {
  while (tally.written < count) {
    const std::optional<std::uint64_t> number = rouse::block_on(numbers.recv());
    if (!number) return;  // every parser is gone, and nothing is left
    tally.sum += *number;
    ++tally.written;
  }
}

// NOLINTEND(performance-unnecessary-value-param)

void run_pipeline(std::size_t lines_to_read, std::size_t numbers_to_write, Tally& tally) {
  rouse::Runtime runtime;
  auto [line_tx, line_rx] = rouse::channel<std::string>(queue_length);
  auto [number_tx, number_rx] = rouse::channel<std::uint64_t>(queue_length);

  for (std::size_t i = 0; i < parsers; ++i) runtime.spawn(parse_lines(line_rx, number_tx));
  // The parsers have their own copies. Keeping ours is the classic mistake: the channels would stay open for ever.
  line_rx = {};
  number_tx = {};

  std::thread reader(read_lines, std::move(line_tx), lines_to_read, std::ref(tally));
  std::thread writer(write_numbers, std::move(number_rx), numbers_to_write, std::ref(tally));
  reader.join();
  writer.join();
  tally.all_tasks_ended = runtime.shutdown(std::chrono::minutes(1));
}

void run_out_of_input() {
  std::cout << "The input ends, and the shutdown travels downstream\n";
  Tally tally;
  run_pipeline(10'000, endless, tally);
  expect(tally.written == 10'000 && tally.sum == 50'005'000, "the numbers 1 to 10,000 arrived, and add up");
  expect(tally.largest_lead <= most_in_flight, "the reader was never further ahead than the pipeline holds");
  expect(tally.all_tasks_ended, "every task ended by itself");
}

void stop_listening() {
  std::cout << "The writer stops, as `head` does, and the shutdown travels upstream\n";
  Tally tally;
  run_pipeline(endless, 100, tally);
  expect(tally.written == 100, "the writer took 100 numbers");
  expect(tally.read <= 100 + most_in_flight, "the reader gave up its endless input soon after");
  expect(tally.all_tasks_ended, "every task ended by itself");
}

}  // namespace

int main() {
  run_out_of_input();
  stop_listening();
}
