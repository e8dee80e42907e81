#include <bit>
#include <tuple>

#include "workloads/workloads.hpp"

namespace workloads {
namespace {

rouse::Task<std::uint64_t> fibonacci(unsigned n) {
  if (n < 2) co_return n;
  const auto [a, b] = co_await rouse::parallel(fibonacci(n - 1), fibonacci(n - 2));
  co_return a + b;
}

/// The squares of the next row that earlier queens attack, as bits.
struct Board {
  unsigned row;  ///< A bit for every square of a row.
  unsigned columns = 0;
  unsigned left = 0;
  unsigned right = 0;

  unsigned safe() const { return row & ~(columns | left | right); }
};

/// Counts the solutions with the next queen on one of `choices`.
rouse::Task<std::uint64_t> place_queens(Board board, unsigned choices) {
  while (std::has_single_bit(choices)) {
    board = {board.row, board.columns | choices, (board.left | choices) << 1, (board.right | choices) >> 1};
    choices = board.safe();
  }
  if (choices == 0) co_return board.columns == board.row ? 1 : 0;
  const unsigned first = std::bit_floor(choices);
  const auto [a, b] = co_await rouse::parallel(place_queens(board, first), place_queens(board, choices - first));
  co_return a + b;
}

rouse::Task<std::uint64_t> sum_leaves(std::uint64_t first, std::uint64_t count) {
  if (count == 1) co_return first;
  const auto part = [first, size = count / 10](std::uint64_t i) { return sum_leaves(first + i * size, size); };
  const auto sums = co_await rouse::parallel(part(0), part(1), part(2), part(3), part(4), part(5), part(6), part(7),
                                             part(8), part(9));
  co_return std::apply([](auto... sum) { return (sum + ...); }, sums);
}

}  // namespace

Measurement fib(rouse::Runtime& runtime, unsigned n) {
  std::uint64_t leaves = 1;
  for (std::uint64_t before = 0, i = 0; i < n; ++i) leaves += std::exchange(before, leaves);
  return timed(runtime, leaves - 1, fibonacci(n));
}

Measurement queens(rouse::Runtime& runtime, unsigned size) {
  const Board empty{.row = (1U << size) - 1};
  const Measurement whole = timed(runtime, 1, place_queens(empty, empty.safe()));
  return {whole.figure / static_cast<double>(whole.checksum), whole.checksum};
}

Measurement tree(rouse::Runtime& runtime, std::uint64_t leaves) {
  return timed(runtime, leaves, sum_leaves(0, leaves));
}

}  // namespace workloads
