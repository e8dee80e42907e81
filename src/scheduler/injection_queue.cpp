#include "scheduler/injection_queue.hpp"

#include ROUSE_QUEUE_HEADER

#include <atomic>
#include <mutex>
#include <new>
#include <optional>
#include <vector>

#include <rouse/detail/core/hidden_from_tsan.hpp>

#include "task/registry.hpp"

namespace rouse::detail {
namespace {

struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
  // NOLINTBEGIN(readability-identifier-naming)
  /// Large blocks count their empty slots in one word, where small ones set a flag for each.
  static constexpr std::size_t BLOCK_SIZE = 256;
  /// Every producer has a token, because the queue never reuses the implicit producers of threads that have ended.
  static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;
  // NOLINTEND(readability-identifier-naming)

  // A program that replaces operator new expects to see all of the library's allocations.
  static void* malloc(std::size_t size) noexcept { return ::operator new(size, std::nothrow); }
  static void free(void* block) noexcept { ::operator delete(block); }
};

/// Holds the tasks for which the queue had no memory. A task has only one pair of links, so it leaves its registry for
/// as long as it is in this list. A shutdown need not find a queued task, and a dump finds those in the queues.
class FallbackList {
 public:
  explicit FallbackList(std::function<Registry&(std::size_t)> registry) noexcept : registry_(std::move(registry)) {}

  void push(std::span<TaskHeader* const> tasks) noexcept {
    for (TaskHeader* task : tasks) {
      if (task->is_registered) registry_(task->registry).remove(*task);
      const std::lock_guard guard(lock_);
      tasks_.push_back(*task);
      has_tasks_ = true;
    }
  }

  std::size_t pop(std::span<TaskHeader*> out) noexcept {
    std::size_t count = 0;
    while (count < out.size() && has_tasks_) {
      std::unique_lock guard(lock_);
      auto* task = static_cast<TaskHeader*>(tasks_.pop_front());
      has_tasks_ = !tasks_.is_empty();
      guard.unlock();
      if (task == nullptr) break;
      if (task->is_registered) registry_(task->registry).put_back(*task);
      out[count++] = task;
    }
    return count;
  }

 private:
  std::function<Registry&(std::size_t)> registry_;
  std::atomic<bool> has_tasks_ = false;
  SpinLock lock_;
  List<RegistryLink> tasks_;
};

}  // namespace

// moodycamel's queue orders its blocks with fences, which ThreadSanitizer does not follow, so its accesses are hidden.
// The tasks themselves are handed over by a release and an acquire, which ThreadSanitizer still sees.
struct InjectionQueue::Queue {
  struct alignas(cache_line) Consumer {
    moodycamel::ConsumerToken token;
    unsigned pops = 0;
  };

  explicit Queue(std::function<Registry&(std::size_t)> registry) : fallback(std::move(registry)) {}

  /// Returns false, and queues nothing, if there is no memory.
  bool try_push(std::size_t producer, std::span<TaskHeader* const> some) noexcept {
    const HiddenFromTsan hidden;
    auto& token = producers[producer];
    if (!token || !token->valid()) token.emplace(tasks);
    if (!token->valid()) return false;
    return some.size() == 1 ? tasks.enqueue(*token, some.front())
                            : tasks.enqueue_bulk(*token, some.begin(), some.size());
  }

  std::size_t try_pop(std::size_t consumer, std::span<TaskHeader*> out) noexcept {
    const HiddenFromTsan hidden;
    return tasks.try_dequeue_bulk(consumers[consumer].token, out.begin(), out.size());
  }

  moodycamel::ConcurrentQueue<TaskHeader*, Traits> tasks{0};
  /// Each token is made on first use, because a consumer looks at every producer that exists.
  std::vector<std::optional<moodycamel::ProducerToken>> producers;
  std::vector<Consumer> consumers;
  alignas(cache_line) FallbackList fallback;
};

InjectionQueue::InjectionQueue(std::size_t producers, std::size_t consumers,
                               std::function<Registry&(std::size_t)> registry)
    : queue_(std::make_unique<Queue>(std::move(registry))) {
  queue_->producers.resize(producers);
  while (queue_->consumers.size() < consumers) queue_->consumers.push_back({moodycamel::ConsumerToken(queue_->tasks)});
}

InjectionQueue::~InjectionQueue() = default;

void InjectionQueue::push(std::size_t producer, std::span<TaskHeader* const> tasks) noexcept {
  if (!queue_->try_push(producer, tasks)) [[unlikely]]
    queue_->fallback.push(tasks);
  count_.fetch_add(std::ssize(tasks));
}

std::size_t InjectionQueue::pop(std::size_t consumer, std::span<TaskHeader*> out) noexcept {
  // The fallback list and the queue take turns at going first, so that neither starves the other while memory stays
  // short.
  const bool fallback_is_first = queue_->consumers[consumer].pops++ % 2 == 0;
  std::size_t taken = fallback_is_first ? queue_->fallback.pop(out) : 0;
  if (taken == 0) taken = queue_->try_pop(consumer, out);
  if (taken == 0) taken = queue_->fallback.pop(out);
  if (taken > 0) count_.fetch_sub(static_cast<std::int64_t>(taken));
  return taken;
}

}  // namespace rouse::detail
