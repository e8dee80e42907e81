// The part of `streams::map_concurrent` and `streams::map_unordered` that does not depend on their types.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <rouse/core/future.hpp>
#include <rouse/detail/streams/input.hpp>

namespace rouse::detail {

/// The futures of a concurrent map, and their results. Each future has its own waker, so only the futures that were
/// woken are polled. Slots are made when they are first needed, and are reused.
class FuturesInFlight {
 public:
  /// The place of one future, and later of its result.
  class Slot {
   public:
    virtual ~Slot() = default;

   protected:
    enum class Step : unsigned char { pending, finished, cancelled };

   private:
    friend FuturesInFlight;

    /// Polls or drains the future, and keeps its result.
    virtual Step step(Context& cx, bool cancel) = 0;
    virtual void drop_future() noexcept = 0;
    virtual void drop_result() noexcept = 0;
    virtual void describe(Inspector& inspector) const = 0;

    Waker waker_;
    Slot* next_ = nullptr;  ///< The next slot in the list of vacant slots, or in the queue of results.
    bool is_running_ = false;
  };

  FuturesInFlight(std::size_t limit, bool is_ordered);
  FuturesInFlight(FuturesInFlight&&) = delete;
  ~FuturesInFlight();

  /// True if a future may start. A result that has not been taken counts towards the limit.
  bool has_room() const noexcept { return used_ < limit_ && !is_draining_ && !has_given_up_; }
  bool is_empty() const noexcept { return used_ == 0; }
  bool is_running() const noexcept { return running_ > 0; }
  /// True if `take` has a result to give or an exception to throw.
  bool has_answer() const noexcept { return has_given_up_ || (first_ != nullptr && !first_->is_running_); }

  /// The slot that `start` will use, or null if one must be added first.
  Slot* vacant_slot() const noexcept { return vacant_; }
  void add_slot(std::unique_ptr<Slot> slot);
  /// Polls the future that the caller has put in the vacant slot.
  void start(Context& cx) noexcept;
  /// Polls or drains the futures that were woken, and has the context's waker called when more are woken.
  void run(Context& cx) noexcept;
  /// Vacates the slot of the next result, which the caller then moves out. Returns null if the set is empty. Throws the
  /// first exception of a future, or `Cancelled` if `drain` has cost a result.
  Slot* take();

  /// Makes `run` drain the futures that are running now. The set can go on if all of them finish in spite of that.
  void drain() noexcept;
  /// As `drain`, but drops every result, and no future starts any more.
  void give_up() noexcept;
  std::exception_ptr take_exception() noexcept { return failure_.take(); }

  void describe(Inspector& inspector) const;

 private:
  class WakeQueue;

  void step(Slot& slot, Context& cx) noexcept;
  void enqueue(Slot& slot) noexcept;

  std::shared_ptr<WakeQueue> woken_;
  std::vector<std::unique_ptr<Slot>> slots_;
  std::vector<std::size_t> due_;  ///< The indices of the woken slots, of which `run` has polled the first `polled_`.
  std::size_t polled_ = 0;
  Slot* vacant_ = nullptr;
  // The queue of results. A slot joins it when its future starts if the set is ordered, and else when that finishes.
  Slot* first_ = nullptr;
  Slot* last_ = nullptr;
  std::size_t limit_;
  std::size_t used_ = 0;
  std::size_t running_ = 0;
  StreamFailure failure_;
  bool is_ordered_;
  bool is_draining_ = false;
  bool has_given_up_ = false;
};

}  // namespace rouse::detail
