// The buffers that reads and writes take. A buffer is a view, so its memory must outlive the call.
#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <span>
#include <type_traits>

#include <rouse/detail/io/byte_range.hpp>

namespace rouse {

/// Memory to read into: an array, vector, string or span of `std::byte` or `char`, at its current size.
class Buffer : public std::span<std::byte> {
 public:
  Buffer() noexcept = default;
  template <detail::ByteRange R>
    requires(!std::is_const_v<detail::ElementOf<R>> && !std::same_as<std::remove_cvref_t<R>, Buffer>)
  Buffer(R&& room) noexcept : span(reinterpret_cast<std::byte*>(std::data(room)), std::size(room)) {}
};

/// Bytes to write: an array, vector, string, string view or span of `std::byte` or `char`.
class Bytes : public std::span<const std::byte> {
 public:
  Bytes() noexcept = default;
  template <detail::ByteRange R>
    requires(!std::same_as<std::remove_cvref_t<R>, Bytes>)
  Bytes(R&& bytes) noexcept : span(reinterpret_cast<const std::byte*>(std::data(bytes)), size_of(bytes)) {}

 private:
  /// An array of `const char` that ends in a zero is taken for a string literal, whose zero is left out.
  template <class R>
  static std::size_t size_of(R& bytes) noexcept {
    if constexpr (std::is_array_v<R> && std::same_as<detail::ElementOf<R>, const char>) {
      if (bytes[std::size(bytes) - 1] == '\0') return std::size(bytes) - 1;
    }
    return std::size(bytes);
  }
};

}  // namespace rouse
