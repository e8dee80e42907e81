#pragma once

#include <atomic>
#include <type_traits>
#include <utility>

#include <rouse/detail/asio/boost.hpp>
#include <rouse/detail/asio/strand.hpp>
#include <rouse/detail/asio/timer_context.hpp>

namespace rouse::detail {

/// A `Strand` as an Asio executor.
///
/// Asio does not tell an executor that a timer has been armed, but this one can work it out. An Asio object asks its
/// executor for the context, and then keeps a copy of that executor. Each operation on the object asks that copy to
/// track outstanding work. Composed operations track work too, but on copies that nobody has asked for the context.
class StrandExecutor {
 public:
  explicit StrandExecutor(Strand::Handle strand) noexcept : strand_(std::move(strand)) {}
  // Beast copies its executor some fifty times for each request, in functions too large for g++ to inline any more.
  [[gnu::always_inline]] StrandExecutor(const StrandExecutor&) noexcept = default;
  StrandExecutor(StrandExecutor&&) noexcept = default;
  StrandExecutor& operator=(const StrandExecutor&) noexcept = default;
  StrandExecutor& operator=(StrandExecutor&&) noexcept = default;
  [[gnu::always_inline]] ~StrandExecutor() = default;

  Strand& strand() const noexcept { return *strand_; }
  Strand::Handle take_strand() && noexcept { return std::move(strand_); }

  template <class Fn>
  void execute(Fn&& fn) const {
    if (may_block_ && strand_->is_running_here()) {
      std::decay_t<Fn> own(std::forward<Fn>(fn));
      own();
    } else {
      strand_->post(make_job(std::forward<Fn>(fn)));
    }
  }

  StrandExecutor require(net::execution::blocking_t::never_t) const noexcept { return with_blocking(false); }
  StrandExecutor require(net::execution::blocking_t::possibly_t) const noexcept { return with_blocking(true); }
  net::execution::blocking_t query(net::execution::blocking_t blocking) const noexcept {
    if (may_block_) return blocking.possibly;
    return blocking.never;
  }

  net::execution_context& query(net::execution::context_t) const {
    has_given_context_.value = true;
    return timer_context();
  }
  StrandExecutor require(net::execution::outstanding_work_t::tracked_t) const noexcept {
    if (has_given_context_.value) [[unlikely]]
      ensure_timer_context_runs();
    return *this;
  }

  bool operator==(const StrandExecutor& other) const noexcept {
    return strand_ == other.strand_ && may_block_ == other.may_block_;
  }

 private:
  /// Several threads may query one const executor.
  struct CopyableFlag {
    CopyableFlag() noexcept = default;
    CopyableFlag(const CopyableFlag& other) noexcept : value(other.value.load()) {}
    CopyableFlag& operator=(const CopyableFlag& other) noexcept {
      if (this != &other) value = other.value.load();
      return *this;
    }

    std::atomic<bool> value = false;
  };

  StrandExecutor with_blocking(bool may_block) const noexcept {
    StrandExecutor changed = *this;
    changed.may_block_ = may_block;
    return changed;
  }

  Strand::Handle strand_;
  bool may_block_ = true;
  mutable CopyableFlag has_given_context_;
};

}  // namespace rouse::detail
