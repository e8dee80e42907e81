/// Adapters make a stream from another: `source | streams::filter(is_valid) | streams::take(10)`.
///
/// A source that is an lvalue is borrowed, and must outlive the adapter. A source that is an rvalue is owned, and is
/// closed with the adapter. Adapters can be stored, and joined with `|` before they have a source.
///
/// Every adapter's stream has `next()` and `close()`. It closes itself before `next()` gives the end or throws. If it
/// is destroyed with futures in flight, the destructor blocks until they are drained, so await `close()` first, or use
/// `streams::for_each`.
///
/// Errors: an exception from a source or from an adapter's function comes out of `next()`.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/detail/streams/batch.hpp>
#include <rouse/detail/streams/concurrent.hpp>
#include <rouse/detail/streams/merge.hpp>
#include <rouse/detail/streams/pipe.hpp>
#include <rouse/detail/streams/stages.hpp>
#include <rouse/streams/stream.hpp>
#include <rouse/time/clock.hpp>

namespace rouse::streams {

/// Gives `fn(item)` for each item, or `std::monostate` if `fn` returns `void`.
///
/// Cancel safety: a cancelled `next()` loses no item, and has not called `fn`.
template <class Fn>
  requires std::constructible_from<std::decay_t<Fn>, Fn>
auto map(Fn&& fn) {
  return detail::make_stream_pipe<detail::is_miscompiled_closure<Fn>>(
      [fn = std::forward<Fn>(fn)]<class S>(S&& source) mutable {
        using Stage = detail::MapStage<S, std::decay_t<Fn>>;
        return detail::StreamAdapter<Stage>(std::in_place, std::forward<S>(source), std::move(fn));
      });
}

/// Gives the items for which `keep(item)` is true.
///
/// Cancel safety: a cancelled `next()` has taken only items that `keep` rejected.
template <class Fn>
  requires std::constructible_from<std::decay_t<Fn>, Fn>
auto filter(Fn&& keep) {
  return detail::make_stream_pipe<detail::is_miscompiled_closure<Fn>>(
      [keep = std::forward<Fn>(keep)]<class S>(S&& source) mutable {
        using Stage = detail::FilterStage<S, std::decay_t<Fn>>;
        return detail::StreamAdapter<Stage>(std::in_place, std::forward<S>(source), std::move(keep));
      });
}

/// Gives the first `count` items, and never asks the source for another. The call after the last item closes a source
/// that is owned, and gives the end.
///
/// Cancel safety: a cancelled `next()` loses no item, and does not count.
inline auto take(std::size_t count) {
  return detail::make_stream_pipe([count]<class S>(S&& source) {
    return detail::StreamAdapter<detail::TakeStage<S>>(std::in_place, std::forward<S>(source), count);
  });
}

/// Gives the items in vectors of `max_size`. A batch is smaller, but never empty, if the source ends or throws, or if
/// `max_wait` has passed since the batch's first item was taken. With a `max_wait` of zero, a batch waits for its first
/// item and then takes only the items that are ready.
///
/// Errors: throws `UsageError` if `max_size` is 0.
///
/// Cancel safety: after a cancelled `next()`, the batch keeps its items and its deadline.
inline auto batch(std::size_t max_size, std::optional<Duration> max_wait = std::nullopt) {
  detail::check_stream_limit("batch", max_size);
  return detail::make_stream_pipe([max_size, max_wait]<class S>(S&& source) {
    return detail::StreamAdapter<detail::BatchStage<S>>(std::in_place, std::forward<S>(source), max_size, max_wait);
  });
}

/// Awaits `fn(item)` for up to `limit` items at once, within the consumer's task, and gives the results in the order of
/// the items. A result that waits for its turn counts towards the limit. The item lives as long as its future. The
/// first exception drains the other futures, and drops the results that were not taken.
///
/// The futures run only while a `next()` is polled. So the consumer must not wait for them in any other way, as for a
/// lock that one of them holds. To let them run on, have `fn` spawn a task and return its handle.
///
/// Errors: throws `UsageError` if `limit` is 0.
///
/// Cancel safety: a cancelled `next()` loses no item, and the futures stay in flight. There is one exception, as for a
/// `Generator`. If the awaiting `Task` or fiber is itself cancelled, the futures are drained. Unless all of them finish
/// in spite of that, the stream ends there, and the next call throws `Cancelled`.
template <class Fn>
  requires std::constructible_from<std::decay_t<Fn>, Fn>
auto map_concurrent(std::size_t limit, Fn&& fn) {
  return detail::concurrent_pipe(limit, true, std::forward<Fn>(fn));
}

/// As `map_concurrent`, but gives the results in the order in which the futures finish.
///
/// Errors: as for `map_concurrent`.
///
/// Cancel safety: as for `map_concurrent`.
template <class Fn>
  requires std::constructible_from<std::decay_t<Fn>, Fn>
auto map_unordered(std::size_t limit, Fn&& fn) {
  return detail::concurrent_pipe(limit, false, std::forward<Fn>(fn));
}

/// Returns a stream of the items of all the sources, converted to their common type, which ends when all have ended.
/// Sources that are ready take turns. After each item, the reads of the other sources are cancelled.
///
/// Cancel safety: a cancelled `next()` loses no item.
template <Stream... Ss>
  requires(sizeof...(Ss) >= 2) && requires { typename std::common_type_t<ItemOf<Ss>...>; }
auto merge(Ss&&... sources) {
  using Merged = detail::StreamAdapter<detail::MergeStage<Ss...>>;
  return detail::MiscompiledIf<Merged, detail::holds_miscompiled_closure<Ss...>>(
      Merged(std::in_place, std::forward<Ss>(sources)...));
}

}  // namespace rouse::streams
