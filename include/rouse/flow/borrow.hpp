#pragma once

#include <rouse/core/future.hpp>
#include <rouse/detail/flow/borrow.hpp>

namespace rouse {

/// Lends a future to a combinator, for example for one round of a `select` loop. Awaiting the returned future gives the
/// result of `future`. A timeout around the loan does not cancel `future`, so inside `future` `current_deadline` stays
/// that of the caller of `borrow`.
///
/// Errors: those of `future`.
///
/// Cancel safety: `future` is left as it is, and can be awaited again. If `future` is destroyed while it needs
/// draining, as when its owner is cancelled, its destructor blocks until it has been drained.
template <Future F>
detail::Borrowed<F> borrow(F& future ROUSE_LIFETIMEBOUND) noexcept {
  return detail::Borrowed<F>(future);
}

}  // namespace rouse
