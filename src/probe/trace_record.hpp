#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "probe/trace_ring.hpp"

namespace rouse::detail {

/// One event in a core's trace ring.
struct TraceRecord {
  /// `yield` is a poll that ends with a wake of its own task.
  enum class Kind : std::uint64_t { poll, yield, name, wake, steal, park, unpark };

  /// A name comes before its poll, in pieces of this size that fill all but the first word of a record.
  static constexpr std::size_t name_piece = 32;
  static constexpr std::size_t longest_name = 2 * name_piece;

  using Words = std::array<std::uint64_t, 5>;
  static constexpr unsigned kind_bits = 4;
  /// The group shares a word with `number`. A task's id leaves room, since it is a 32-bit serial times the number of
  /// registries, which has 16 bits.
  static constexpr unsigned group_bits = 8;

  Words words() const noexcept {
    return {subject << kind_bits | static_cast<std::uint64_t>(kind), time, number << group_bits | group, end,
            spawned_at};
  }
  static TraceRecord from(const Words& words) noexcept {
    return {static_cast<Kind>(words[0] % (1U << kind_bits)),
            words[0] >> kind_bits,
            words[1],
            words[2] >> group_bits,
            words[3],
            words[4],
            static_cast<std::uint8_t>(words[2])};
  }

  Kind kind;
  std::uint64_t subject;     ///< A task's address, the victim of a steal, or the size of a piece of a name.
  std::uint64_t time;        ///< From `trace_clock`.
  std::uint64_t number = 0;  ///< A poll's task id, or how many tasks were stolen.
  std::uint64_t end = 0;
  std::uint64_t spawned_at = 0;
  std::uint8_t group = 0;  ///< The `GroupIndex` of a poll's task.
};

using RecordRing = TraceRing<std::tuple_size_v<TraceRecord::Words>>;

/// A clock that rises at some constant rate. The CPU's time-stamp counter costs half of what the system's clock does.
inline std::uint64_t trace_clock() noexcept {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
#endif
}

}  // namespace rouse::detail
