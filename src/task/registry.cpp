#include "task/registry.hpp"

#include <array>
#include <span>

namespace rouse::detail {
namespace {

/// Bounds the time for which a worker can be kept from the lock.
constexpr std::size_t tasks_per_lock = 64;

}  // namespace

void Registry::for_each(const std::function<void(TaskHeader&)>& visit) {
  struct Cursor : RegistryLink {
    explicit Cursor(Registry& list) : owner(list) {
      const std::lock_guard guard(owner.lock_);
      owner.tasks_.push_front(*this);
    }
    ~Cursor() {
      const std::lock_guard guard(owner.lock_);
      owner.tasks_.remove(*this);
    }
    Registry& owner;
  } cursor(*this);

  for (std::size_t count = tasks_per_lock; count == tasks_per_lock;) {
    std::array<Waker, tasks_per_lock> references;
    {
      const std::lock_guard guard(lock_);
      RegistryLink* last = &cursor;
      for (count = 0; count < tasks_per_lock && tasks_.after(*last) != nullptr;) {
        last = last->next;
        if (last->registry != RegistryLink::nowhere)
          references[count++] = LentWaker(static_cast<TaskHeader&>(*last)).get();
      }
      if (last != &cursor) {
        tasks_.remove(cursor);
        tasks_.insert_after(*last, cursor);
      }
    }
    for (const Waker& reference : std::span(references).first(count)) {
      visit(static_cast<TaskHeader&>(*WakerAccess::target(reference)));
    }
  }
}

}  // namespace rouse::detail
