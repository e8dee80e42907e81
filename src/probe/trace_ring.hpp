// The latest records of one writer, which any thread can copy without stopping it.
//
// The writer's stores release and the reader's loads acquire. So a reader that has seen a word of a newer record also
// sees the count from before that record, and knows which of its copies to drop.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

template <std::size_t words>
class TraceRing {
 public:
  using Record = std::array<std::uint64_t, words>;

  /// The ring keeps at least `kept` records, beside the one that is being written.
  explicit TraceRing(std::size_t kept) : slots_(std::bit_ceil(kept + 1)), mask_(slots_.size() - 1) {}

  [[gnu::always_inline]] void push(const Record& record) noexcept {
    const std::uint64_t count = count_.load(std::memory_order_relaxed);  // only the writer stores it
    auto& slot = slots_[count & mask_];
    for (std::size_t i = 0; i < words; ++i) slot[i].store(record[i], std::memory_order_release);
    count_.store(count + 1, std::memory_order_release);
  }

  /// How many records were ever pushed.
  std::uint64_t count() const noexcept { return count_.load(std::memory_order_acquire); }

  /// Copies the records from number `first` up to `last`, except those that have been overwritten. `last` is the result
  /// of an earlier `count()`.
  std::vector<Record> read(std::uint64_t first, std::uint64_t last) const {
    first = std::max(first, oldest_intact(last));
    std::vector<Record> copies(last - first);
    for (std::size_t n = 0; n < copies.size(); ++n) {
      const auto& slot = slots_[(first + n) & mask_];
      for (std::size_t i = 0; i < words; ++i) copies[n][i] = slot[i].load(std::memory_order_acquire);
    }
    const std::uint64_t overwritten = std::clamp(oldest_intact(count()), first, last) - first;
    copies.erase(copies.begin(), copies.begin() + static_cast<std::ptrdiff_t>(overwritten));
    return copies;
  }

 private:
  std::uint64_t oldest_intact(std::uint64_t count) const noexcept { return count - std::min(count, mask_); }

  std::vector<std::array<Atomic<std::uint64_t>, words>> slots_;
  const std::uint64_t mask_;
  Atomic<std::uint64_t> count_{0};
};

}  // namespace rouse::detail
