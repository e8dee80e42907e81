#include <rouse/detail/sync/message_queue.hpp>

#include <algorithm>

namespace rouse::detail {
namespace {

/// With its pointer to the next block, the largest block takes 512 bytes.
constexpr std::size_t most_slots_in_a_block = 63;

MessageSlot* block_after(const MessageSlot* end) noexcept {
  return reinterpret_cast<MessageSlot*>(*end);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

MessageQueue::MessageQueue(std::size_t expected) noexcept
    : block_size_(std::min(expected, most_slots_in_a_block - 1) + 1) {}

MessageQueue::~MessageQueue() {
  while (front_end_ != back_end_) drop_block();
  if (back_end_) free_block(back_end_);
}

void MessageQueue::add_block() {
  auto* block = static_cast<MessageSlot*>(pool_allocate((block_size_ + 1) * sizeof(MessageSlot)));
  if (back_end_) {
    *back_end_ = reinterpret_cast<std::uintptr_t>(block);
  } else {
    front_ = block;
    front_end_ = block + block_size_;
  }
  back_ = block;
  back_end_ = block + block_size_;
}

void MessageQueue::drop_block() noexcept {
  front_ = block_after(front_end_);
  free_block(std::exchange(front_end_, front_ + block_size_));
}

void MessageQueue::free_block(MessageSlot* end) const noexcept {
  pool_free(end - block_size_, (block_size_ + 1) * sizeof(MessageSlot));
}

}  // namespace rouse::detail
