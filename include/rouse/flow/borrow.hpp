#pragma once

#include <rouse/core/future.hpp>
#include <rouse/detail/flow/borrow.hpp>

namespace rouse {

/// Lends a future to a combinator, for example for one round of a `select` loop. Awaiting the returned future gives the
/// result of `future`.
///
/// Cancel safety: `future` is left as it is, and can be awaited again. If `future` needs draining, its owner must
/// finish or drain it, and an owner that is itself cancelled cannot do so. Spawn such a future as a task, and borrow
/// the task's handle.
template <Future F>
detail::Borrowed<F> borrow(F& future) noexcept {
  return detail::Borrowed<F>(future);
}

}  // namespace rouse
