#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <type_traits>

namespace rouse::detail {

template <class T>
concept ByteLike = std::same_as<T, std::byte> || std::same_as<T, char> || std::same_as<T, unsigned char>;

template <class R>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<R&>()))>;

/// Contiguous bytes with a size, from which a `Buffer` or a `Bytes` can be made.
template <class R>
concept ByteRange = ByteLike<std::remove_const_t<ElementOf<R>>> && requires(R& range) { std::size(range); };

}  // namespace rouse::detail
