#pragma once

#include <atomic>
#include <cstddef>
#include <limits>
#include <optional>
#include <source_location>
#include <utility>

#include <rouse/detail/sync/guard.hpp>

namespace rouse {

/// Limits how many tasks do something at once. A large request among small ones does not starve. A semaphore must
/// outlive its permits and waiters.
class Semaphore {
 public:
  class Permit;
  using Acquire = detail::Acquire<Semaphore, Permit, detail::ClosablePool>;

  static constexpr std::size_t most_permits = std::numeric_limits<std::size_t>::max() / 4;

  /// Owns some permits, and returns them when it is destroyed. A `Permit` can be moved to another task or thread.
  class [[nodiscard("the permits go back when this is destroyed")]] Permit {
   public:
    /// Owns no permits.
    Permit() noexcept = default;
    Permit(Permit&& other) noexcept : semaphore_(other.semaphore_), count_(std::exchange(other.count_, 0)) {}
    Permit& operator=(Permit&& other) noexcept {
      Permit old(std::move(other));
      std::swap(semaphore_, old.semaphore_);
      std::swap(count_, old.count_);
      return *this;
    }
    ~Permit() { release(); }

    /// How many permits this object owns.
    std::size_t count() const noexcept { return count_; }

    /// Returns the permits to the semaphore now.
    void release() noexcept {
      if (count_ > 0) semaphore_->pool_.give(std::exchange(count_, 0));
    }

    /// Gives up the permits without returning them to the semaphore. Only `add_permits` can replace them.
    void forget() noexcept {
      if (count_ > 0) semaphore_->existing_ -= std::exchange(count_, 0);
    }

    /// Moves `count` of the permits to a new `Permit`. Returns `std::nullopt` if this one owns fewer.
    std::optional<Permit> split(std::size_t count) noexcept {
      if (count > count_) return std::nullopt;
      Permit part;
      part.semaphore_ = semaphore_;
      part.count_ = count;
      count_ -= count;
      return part;
    }

    /// Takes over the permits of `other`.
    ///
    /// Errors: throws `UsageError`, and changes neither, if the two own permits of different semaphores.
    void merge(Permit&& other) {
      if (other.count_ == 0) return;
      if (count_ > 0 && semaphore_ != other.semaphore_)
        detail::throw_usage_error("permits of different semaphores cannot be merged");
      semaphore_ = std::exchange(other.semaphore_, nullptr);
      const std::size_t added = std::exchange(other.count_, 0);
      count_ += added;
    }

   private:
    friend Acquire;
    Permit(Semaphore& semaphore, std::size_t count) noexcept : semaphore_(&semaphore), count_(count) {}

    Semaphore* semaphore_ = nullptr;
    std::size_t count_ = 0;
  };

  /// Makes a semaphore whose limit is `permits`.
  ///
  /// Errors: throws `std::invalid_argument` for more than `most_permits`.
  explicit Semaphore(std::size_t permits, detail::MadeAt made = std::source_location::current())
      : Semaphore(permits, permits, made) {}
  /// Makes a semaphore that `add_permits` can bring up to `limit`.
  ///
  /// Errors: throws `std::invalid_argument` unless `permits <= limit <= most_permits`.
  Semaphore(std::size_t permits, std::size_t limit, detail::MadeAt made = std::source_location::current());

  /// Waits until `count` permits can be taken at once, and gives a `Permit` that owns them.
  ///
  /// Errors: throws `std::invalid_argument` if `count` is more than the limit. Once the semaphore is closed, the future
  /// throws a `std::system_error` of `Errc::closed`.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Acquire acquire(std::size_t count = 1) ROUSE_LIFETIMEBOUND {
    if (count > limit_) refuse(count);
    return {*this, count};
  }

  /// Takes the permits without waiting. Returns `std::nullopt` if too few permits are available, or they are reserved
  /// for a waiter.
  ///
  /// Errors: throws as `acquire` and its future do.
  std::optional<Permit> try_acquire(std::size_t count = 1) ROUSE_LIFETIMEBOUND { return acquire(count).try_now(); }

  /// Adds `count` permits.
  ///
  /// Errors: throws `std::invalid_argument` if the semaphore would have more permits than its limit, held ones
  /// included.
  void add_permits(std::size_t count);

  /// How many permits nobody holds just now.
  std::size_t available() const noexcept { return pool_.available(); }

  /// Makes every waiting and every later `acquire` and `try_acquire` throw, for good. Permits that are held stay valid.
  void close() noexcept { pool_.close(); }
  /// True after `close`.
  bool is_closed() const noexcept { return pool_.is_closed(); }

 private:
  friend Acquire;
  static constexpr const char* description = "a Semaphore";

  [[noreturn]] void refuse(std::size_t count) const;
  detail::Awaited as_awaited() const noexcept { return {.kind = "Semaphore", .made_at = made_at_}; }

  detail::ClosablePool pool_;
  const std::size_t limit_;
  std::atomic<std::size_t> existing_;  ///< The available permits plus the held ones.
  std::source_location made_at_;
};

}  // namespace rouse
