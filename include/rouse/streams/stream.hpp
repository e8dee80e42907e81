#pragma once

#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/streams/item.hpp>

namespace rouse {

/// A stream is any type whose `next()` returns a future of `std::optional<T>`, which is empty at the end. If the future
/// gives anything else, that is the item, and the stream never ends. `next()` must be cancel safe: a call that is
/// cancelled has either taken no item, or gives that item as the result of its drain.
///
/// A stream that keeps futures under way between calls also has a `close()` that returns a future of `void`, which
/// drains them.
template <class S>
concept Stream = requires(std::remove_reference_t<S>& stream) {
  { stream.next() } -> Future;
};

/// The type of a stream's items. It is `std::monostate` if `next()` gives `void`.
template <Stream S>
using ItemOf = typename detail::StreamItem<OutputOf<decltype(std::declval<S&>().next())>>::Type;

}  // namespace rouse
