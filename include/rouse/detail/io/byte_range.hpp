#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

namespace rouse::detail {

template <class T>
concept ByteLike = std::same_as<T, std::byte> || std::same_as<T, char> || std::same_as<T, unsigned char>;

template <class R>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<R&>()))>;

/// Contiguous bytes with a size, from which a `Buffer` or a `Bytes` can be made.
template <class R>
concept ByteRange = ByteLike<std::remove_const_t<ElementOf<R>>> && requires(R& range) { std::size(range); };

/// A `std::ranges::subrange` has a tuple size too, but is no aggregate.
template <class R>
concept StdArrayLike = std::is_aggregate_v<R> && requires { std::tuple_size<R>::value; };

/// An array, a `std::array`, or a container such as a string. A view of the user's own is never taken for one.
template <class R>
concept ByteOwner =
    ByteRange<R> && (std::is_array_v<std::remove_reference_t<R>> || StdArrayLike<std::remove_cvref_t<R>> ||
                     requires { typename std::remove_cvref_t<R>::allocator_type; });

/// `R` is the deduced type of an `R&&` argument.
template <class R>
concept TemporaryBytes = !std::is_reference_v<R> && ByteOwner<R>;

}  // namespace rouse::detail
