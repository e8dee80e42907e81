#pragma once

#include <atomic>
#include <cstdint>

namespace rouse::detail {

/// A count that has one writer at a time, and so needs no locked instruction. Any thread may read it.
class Counter {
 public:
  // The release pairs with get(): whoever sees the count also sees what was counted before it.
  void add(std::uint64_t amount = 1) noexcept {
    value_.store(value_.load(std::memory_order_relaxed) + amount, std::memory_order_release);
  }
  std::uint64_t get() const noexcept { return value_.load(std::memory_order_acquire); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

}  // namespace rouse::detail
