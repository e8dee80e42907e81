// Relacy's variables behind a narrow interface, so that only one file pays for its templates and sees its macros.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <type_traits>

namespace rouse::model {

using Bits = std::uint64_t;
using Place = std::source_location;

/// `T` is an integer, an enumeration or a pointer.
template <class T>
Bits to_bits(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return std::bit_cast<Bits>(value);
  } else {
    return static_cast<Bits>(value);
  }
}

template <class T>
T from_bits(Bits bits) {
  if constexpr (std::is_pointer_v<T>) {
    return std::bit_cast<T>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

/// Room for one of Relacy's objects.
struct alignas(Bits) Storage {
  std::array<std::byte, 64> bytes;
};

class AtomicCell {
 public:
  using Change = Bits (*)(Bits value, Bits operand);

  explicit AtomicCell(Bits value);
  AtomicCell(const AtomicCell&) = delete;
  AtomicCell& operator=(const AtomicCell&) = delete;
  ~AtomicCell();

  Bits load(std::memory_order order, Place place);
  void store(Bits value, std::memory_order order, Place place);
  /// Returns the value from before.
  Bits modify(Change change, Bits operand, std::memory_order order, Place place);
  bool compare_exchange(bool weak, Bits& expected, Bits desired, std::memory_order success, std::memory_order failure,
                        Place place);

  Storage storage;
};

class PlainCell {
 public:
  explicit PlainCell(Bits value);
  PlainCell(const PlainCell&) = delete;
  PlainCell& operator=(const PlainCell&) = delete;
  /// Counts as a write.
  ~PlainCell();

  Bits read();
  void write(Bits value);

 private:
  Storage storage_;
};

}  // namespace rouse::model
