// Takes the place of the library's header of this name, by coming first on a model's include path.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>

#include "cells.hpp"

namespace rouse::detail {

template <class T>
class Atomic {
  using Order = std::memory_order;
  using Place = model::Place;
  static constexpr Order seq_cst = std::memory_order_seq_cst;

 public:
  Atomic(T value = {}) : cell(model::to_bits(value)) {}

  T load(Order order = seq_cst, Place place = Place::current()) const {
    return model::from_bits<T>(cell.load(order, place));
  }
  void store(T value, Order order = seq_cst, Place place = Place::current()) {
    cell.store(model::to_bits(value), order, place);
  }

  T exchange(T value, Order order = seq_cst, Place place = Place::current()) {
    return modify<Replace>(value, order, place);
  }
  T fetch_add(T value, Order order = seq_cst, Place place = Place::current()) {
    return modify<std::plus<>>(value, order, place);
  }
  T fetch_sub(T value, Order order = seq_cst, Place place = Place::current()) {
    return modify<std::minus<>>(value, order, place);
  }
  T fetch_or(T value, Order order = seq_cst, Place place = Place::current()) {
    return modify<std::bit_or<>>(value, order, place);
  }
  T fetch_and(T value, Order order = seq_cst, Place place = Place::current()) {
    return modify<std::bit_and<>>(value, order, place);
  }

  bool compare_exchange_weak(T& expected, T desired, Order success = seq_cst, std::optional<Order> failure = {},
                             Place place = Place::current()) {
    return compare_exchange(true, expected, desired, success, failure, place);
  }
  bool compare_exchange_strong(T& expected, T desired, Order success = seq_cst, std::optional<Order> failure = {},
                               Place place = Place::current()) {
    return compare_exchange(false, expected, desired, success, failure, place);
  }

  mutable model::AtomicCell cell;

 private:
  struct Replace {
    model::Bits operator()(model::Bits, model::Bits operand) const { return operand; }
  };

  template <class Operation>
  T modify(T operand, Order order, Place place) {
    static_assert(!std::is_pointer_v<T> || std::is_same_v<Operation, Replace>, "pointer arithmetic is not modelled");
    // The trip through T makes a narrow integer wrap.
    const auto change = [](model::Bits a, model::Bits b) {
      return model::to_bits(model::from_bits<T>(Operation()(a, b)));
    };
    return model::from_bits<T>(cell.modify(change, model::to_bits(operand), order, place));
  }

  static Order without_release(Order order) {
    if (order == std::memory_order_acq_rel) return std::memory_order_acquire;
    return order == std::memory_order_release ? std::memory_order_relaxed : order;
  }

  bool compare_exchange(bool weak, T& expected, T desired, Order success, std::optional<Order> failure, Place place) {
    model::Bits seen = model::to_bits(expected);
    const bool swapped = cell.compare_exchange(weak, seen, model::to_bits(desired), success,
                                               failure.value_or(without_release(success)), place);
    if (!swapped) expected = model::from_bits<T>(seen);
    return swapped;
  }
};

template <class T>
class Plain {
 public:
  Plain() : Plain(T{}) {}
  Plain(T value) : cell_(model::to_bits(value)) {}
  Plain(const Plain& other) : Plain(T{other}) {}

  Plain& operator=(T value) {
    cell_.write(model::to_bits(value));
    return *this;
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it is a read and then a write
  Plain& operator=(const Plain& other) {
    *this = T{other};
    return *this;
  }

  operator T() const { return model::from_bits<T>(cell_.read()); }
  T operator->() const { return *this; }

 private:
  mutable model::PlainCell cell_;
};

inline constexpr std::size_t cache_line = 64;
inline constexpr std::size_t prefetch_step = 64;

std::chrono::steady_clock::time_point steady_now() noexcept;

using WakeTime = std::optional<std::chrono::steady_clock::time_point>;

void full_fence(model::Place place = model::Place::current()) noexcept;
void spin(unsigned pauses) noexcept;
unsigned current_cpu() noexcept;
inline unsigned possible_cpus() noexcept { return 2; }
inline std::uint64_t& contended_locks() noexcept {
  static std::uint64_t of_all_threads = 0;
  return of_all_threads;
}
void back_off(unsigned attempt) noexcept;
bool futex_wait(Atomic<std::uint32_t>& word, std::uint32_t expected, WakeTime deadline,
                model::Place place = model::Place::current()) noexcept;
void futex_wake(Atomic<std::uint32_t>& word, model::Place place = model::Place::current()) noexcept;

}  // namespace rouse::detail
