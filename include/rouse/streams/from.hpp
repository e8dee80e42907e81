#pragma once

#include <ranges>
#include <utility>

#include <rouse/detail/streams/from.hpp>
#include <rouse/flow/generator.hpp>

namespace rouse::streams {

/// Returns a stream of the elements of `range`, which may be endless. A range that is an lvalue is borrowed, and its
/// elements are copied. A container that is an rvalue is owned, and its elements are moved.
///
/// Cancel safety: a cancelled `next()` has taken no element.
template <std::ranges::input_range R>
Generator<std::ranges::range_value_t<R>> from(R&& range) {
  return detail::yield_elements<R>(std::forward<R>(range));
}

}  // namespace rouse::streams
