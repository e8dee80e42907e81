// An owner and two thieves on a ring so small that its slots are reused and it grows and shrinks, with indices that are
// about to wrap.
#include "scheduler/local_queue.hpp"

#include <array>
#include <cstdint>
#include <span>

#include "model.hpp"

namespace {

using namespace rouse::detail;
using namespace rouse::model;

constexpr std::uint32_t capacity = first_queue_capacity;

struct Item {
  Plain<int> times_taken;
  bool was_pushed = false;
};

class OwnerAndThieves final : public Model {
 public:
  OwnerAndThieves() {
    const std::uint32_t start = 0U - choose(2 * capacity);
    queue_.head_.store(Queue::Head(start, start).word());
    queue_.tail_.store(start);
    queue_.known_limit_ = start + capacity;
  }

  void thread(unsigned index) override {
    if (index == 0) own();
    if (index == 1 || index == 2) rob();
  }

  void verify() override {
    check(queue_.size() == 0, "the queue ends empty");
    for (const Item& item : items_) check(item.times_taken == (item.was_pushed ? 1 : 0), "each item is taken once");
    for (Item& item : items_) check(queue_.push(&item), "without thieves, the queue takes every item");
  }

 private:
  using Queue = LocalQueue<Item*>;

  void own() {
    const Item* last = nullptr;
    for (Item& item : items_) {
      item.times_taken = 0;  // a write that whoever takes the item must see
      item.was_pushed = queue_.push(&item);
      if (choose(4) == 0) pop(last);
    }
    while (pop(last)) queue_.shrink();
  }

  void rob() {
    const Item* last = nullptr;
    for (int attempt = 0; attempt < 3; ++attempt) {
      spin(1);
      take_half(last);
    }
  }

  bool pop(const Item*& last) {
    Item* item = queue_.pop();
    if (item != nullptr) take(*item, last);
    return item != nullptr;
  }

  void take_half(const Item*& last) {
    std::array<Item*, 3> loot{};
    const std::size_t count = queue_.take_half(std::span(loot).first(1 + choose(loot.size())));
    for (Item* item : std::span(loot).first(count)) take(*item, last);
  }

  static void take(Item& item, const Item*& last) {
    check(last == nullptr || last < &item, "items leave in the order in which they came");
    last = &item;
    item.times_taken = item.times_taken + 1;
  }

  Queue queue_;
  std::array<Item, 4 * capacity + 1> items_;
};

}  // namespace

int main() { return holds<OwnerAndThieves>("local queue", 150'000) ? 0 : 1; }
