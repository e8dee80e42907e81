#include "runtime/injection_queue.hpp"

#include ROUSE_QUEUE_HEADER

#include <optional>
#include <vector>

#include <rouse/core/errors.hpp>

// ThreadSanitizer's interface. The symbols are null in a program that does not use it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void AnnotateIgnoreReadsBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreReadsEnd(const char* file, int line);
}
// NOLINTEND(readability-identifier-naming)

namespace rouse::detail {
namespace {

/// The queue orders its blocks with fences, which ThreadSanitizer does not follow, so its accesses are hidden. The
/// tasks themselves are handed over by a release and an acquire, which it still sees.
class HiddenFromTsan {
 public:
  HiddenFromTsan() noexcept {
    if (AnnotateIgnoreReadsBegin != nullptr) AnnotateIgnoreReadsBegin(__FILE__, __LINE__);  // covers writes too
  }
  HiddenFromTsan(const HiddenFromTsan&) = delete;
  HiddenFromTsan& operator=(const HiddenFromTsan&) = delete;
  ~HiddenFromTsan() {
    if (AnnotateIgnoreReadsEnd != nullptr) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  }
};

struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
  // NOLINTBEGIN(readability-identifier-naming)
  /// Large blocks count their empty slots in one word, where small ones set a flag for each.
  static constexpr std::size_t BLOCK_SIZE = 256;
  /// No producers without a token: those of threads that have ended are never reused.
  static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;
  // NOLINTEND(readability-identifier-naming)
};

}  // namespace

struct InjectionQueue::Queue {
  struct alignas(cache_line) Consumer {
    moodycamel::ConsumerToken token;
  };

  moodycamel::ConcurrentQueue<TaskHeader*, Traits> tasks{0};
  /// Made on first use, because a consumer looks at every producer there is.
  std::vector<std::optional<moodycamel::ProducerToken>> producers;
  std::vector<Consumer> consumers;
};

InjectionQueue::InjectionQueue(std::size_t producers, std::size_t consumers) : queue_(std::make_unique<Queue>()) {
  queue_->producers.resize(producers);
  while (queue_->consumers.size() < consumers) queue_->consumers.push_back({moodycamel::ConsumerToken(queue_->tasks)});
}

InjectionQueue::~InjectionQueue() = default;

void InjectionQueue::push(std::size_t producer, std::span<TaskHeader* const> tasks) noexcept {
  {
    const HiddenFromTsan hidden;
    auto& token = queue_->producers[producer];
    if (!token) token.emplace(queue_->tasks);
    const bool queued =
        token->valid() && (tasks.size() == 1 ? queue_->tasks.enqueue(*token, tasks.front())
                                             : queue_->tasks.enqueue_bulk(*token, tasks.begin(), tasks.size()));
    if (!queued) fatal("out of memory while queueing a task, which would otherwise be lost");
  }
  count_.fetch_add(std::ssize(tasks));
}

std::size_t InjectionQueue::pop(std::size_t consumer, std::span<TaskHeader*> out) noexcept {
  const HiddenFromTsan hidden;
  const std::size_t taken = queue_->tasks.try_dequeue_bulk(queue_->consumers[consumer].token, out.begin(), out.size());
  if (taken > 0) count_.fetch_sub(static_cast<std::int64_t>(taken));
  return taken;
}

}  // namespace rouse::detail
