#pragma once

#include <ranges>
#include <utility>

#include <rouse/flow/generator.hpp>

// g++ 12 wrongly warns about the frame of a coroutine in a header, if the frame holds a local lambda.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse::detail {

/// `R` is a reference if the range is borrowed.
template <class R>
Generator<std::ranges::range_value_t<R>> yield_elements(R range) {
  // A view may refer to elements that belong to someone else.
  constexpr bool owns_elements = !std::is_reference_v<R> && !std::ranges::view<R>;
  for (auto&& element : range) {
    using Passed = std::conditional_t<owns_elements, std::remove_reference_t<decltype(element)>&&, decltype(element)>;
    std::ranges::range_value_t<R> item(static_cast<Passed>(element));
    co_yield std::move(item);
  }
}

}  // namespace rouse::detail

#pragma GCC diagnostic pop
