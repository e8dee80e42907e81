// The buffers that reads and writes take. A buffer is a view, so its memory must outlive the call.
#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <span>
#include <type_traits>

#include <rouse/detail/core/lifetime.hpp>
#include <rouse/detail/io/byte_range.hpp>

namespace rouse {

/// Memory to read into: an array, vector, string or span of `std::byte` or `char`, at its current size. A
/// temporary array, vector or string gets a warning.
class Buffer : public std::span<std::byte> {
 public:
  Buffer() noexcept = default;
  template <detail::ByteRange R>
    requires(!detail::ByteOwner<R> && !std::is_const_v<detail::ElementOf<R>> &&
             !std::same_as<std::remove_cvref_t<R>, Buffer>)
  Buffer(R&& room) noexcept : span(reinterpret_cast<std::byte*>(std::data(room)), std::size(room)) {}
  template <detail::ByteOwner R>
    requires(!std::is_const_v<detail::ElementOf<R>>)
  Buffer(R& room ROUSE_LIFETIMEBOUND) noexcept : Buffer(std::span(std::data(room), std::size(room))) {}
  // This overload is not deleted, because a program may mean to skip the bytes.
  template <detail::TemporaryBytes R>
    requires(!std::is_const_v<detail::ElementOf<R>>)
  [[deprecated("a read into a temporary is lost: store the buffer in a variable")]] Buffer(R&& room) noexcept
      : Buffer(room) {}
};

/// Bytes to write: an array, vector, string, string view or span of `std::byte` or `char`. A temporary will do only
/// if the write is awaited in the same expression.
class Bytes : public std::span<const std::byte> {
 public:
  Bytes() noexcept = default;
  template <detail::ByteRange R>
    requires(!detail::ByteOwner<R> && !std::same_as<std::remove_cvref_t<R>, Bytes>)
  Bytes(R&& bytes) noexcept : span(reinterpret_cast<const std::byte*>(std::data(bytes)), size_of(bytes)) {}
  template <detail::ByteOwner R>
  Bytes(R&& bytes ROUSE_LIFETIMEBOUND) noexcept
      : span(reinterpret_cast<const std::byte*>(std::data(bytes)), size_of(bytes)) {}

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
