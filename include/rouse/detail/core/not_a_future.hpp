// Short errors for an argument that is not a future. A function that takes futures has a second overload, which is
// never defined and whose parameter has one of these types. That overload is the worst match, so it is chosen only for
// a call that would otherwise fail with a list of constraints. Compilers print the name of the deleted constructor, and
// its line along with the comment. A `static_assert` would not do, because a `requires` expression cannot see it fail.
//
// A free overload is a template of `int`, so that it loses a tie with a user's function of the same name, and is not
// named by an expression such as `&block_on<Task<>>`.
#pragma once

#include <type_traits>

#include <rouse/core/future.hpp>

namespace rouse::detail {

// NOLINTBEGIN(readability-identifier-naming): errors quote these names

struct Pass_a_future {
  Pass_a_future() = default;
  template <Future F>
  Pass_a_future(F&&);
  template <class T>
  Pass_a_future(T&&) = delete;  // Call the coroutine, as in work(1). For a range of futures, use join_all.
};

template <class W>
concept MakesFuture = requires(std::decay_t<W>& make) {
  { make() } -> Future;
};

struct Pass_a_future_or_a_function_that_returns_one {
  template <class T>
    requires(!Future<T> && !MakesFuture<T>)
  Pass_a_future_or_a_function_that_returns_one(T&&) = delete;  // As in work(1). Or use spawn_blocking for plain code.
};

// NOLINTEND(readability-identifier-naming)

/// A future converts to this type too, so that the error points at the one wrong argument among several.
using NotAFuture = Pass_a_future;
using NotWork = Pass_a_future_or_a_function_that_returns_one;

}  // namespace rouse::detail
