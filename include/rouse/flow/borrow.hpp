#pragma once

#include <rouse/core/future.hpp>
#include <rouse/detail/flow/borrow.hpp>

namespace rouse {

/// Lends a future to a combinator, for one round of a `select` loop, say.
///
/// Cancel safety: the future stays as it is, and can be awaited again. Its owner must finish or drain it if it is one
/// that needs draining, and cannot once it is cancelled itself: put such a future in a task, and borrow the handle.
template <Future F>
detail::Borrowed<F> borrow(F& future) noexcept {
  return detail::Borrowed<F>(future);
}

}  // namespace rouse
