#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

/// A queue of bytes in one block. It frees the block whenever it becomes empty, so an idle connection holds none.
class ByteQueue {
 public:
  ByteQueue() noexcept = default;
  ByteQueue(const ByteQueue&) = delete;
  ByteQueue& operator=(const ByteQueue&) = delete;
  ~ByteQueue() { clear(); }

  bool empty() const noexcept { return begin_ == end_; }
  std::size_t size() const noexcept { return end_ - begin_; }
  std::span<const std::byte> bytes() const noexcept { return block_.subspan(begin_, size()); }

  /// Returns room for at least `count` bytes at the end. `commit` adds what has been put there to the queue.
  std::span<std::byte> reserve(std::size_t count) {
    if (block_.size() - end_ < count) grow(count);
    return block_.subspan(end_);
  }
  void commit(std::size_t count) noexcept {
    end_ += count;
    if (empty()) clear();
  }

  void consume(std::size_t count) noexcept {
    begin_ += count;
    if (empty()) clear();
  }

  void clear() noexcept {
    if (!block_.empty()) pool_free(block_.data(), block_.size());
    block_ = {};
    begin_ = end_ = 0;
  }

 private:
  void grow(std::size_t count) {
    const std::size_t kept = size();
    const std::size_t needed = kept + std::max(count, kept);
    // Small blocks all have the pool's largest size. A larger size is made odd, so that it asks for no alignment.
    const std::size_t capacity = needed <= largest_block ? largest_block : needed | 1;
    const std::span larger(static_cast<std::byte*>(pool_allocate(capacity)), capacity);
    std::ranges::copy(bytes(), larger.begin());
    clear();
    block_ = larger;
    end_ = kept;
  }

  std::span<std::byte> block_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace rouse::detail
