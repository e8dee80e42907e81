// Chooses the executor on which an operation under `asio_token` is started, continued and cancelled. Asio's objects and
// cancellation signals are not thread-safe, so that executor is a strand, on the executor of the operation's object.
#pragma once

#include <cstddef>
#include <memory>
#include <typeinfo>
#include <utility>

#include <rouse/detail/asio/boost.hpp>
#include <rouse/detail/asio/strand_executor.hpp>

namespace rouse::detail {

/// Stands for the executor of an operation that names none.
struct NoExecutor {};

inline NoExecutor find_executor() noexcept { return {}; }

/// Searches an initiation and its arguments. Asio's initiations have an executor, but those of Beast 1.81 only get a
/// pointer to the stream, or to the state of a WebSocket. A token adapter such as `as_tuple` wraps the initiation.
template <class First, class... Rest>
auto find_executor(First& first, Rest&... rest) {
  if constexpr (requires { first.get_executor(); }) {
    return first.get_executor();
  } else if constexpr (requires { first.initiation_; }) {
    return find_executor(first.initiation_, rest...);
  } else if constexpr (requires { first->get_executor(); }) {
    return first->get_executor();
  } else if constexpr (requires { first->stream().get_executor(); }) {
    return first->stream().get_executor();
  } else {
    return find_executor(rest...);
  }
}

/// Returns the initiation of `co_spawn`, if `initiation` is one or wraps one, and otherwise a `std::nullptr_t`.
template <class Executor>
auto* find_co_spawn(net::detail::initiate_co_spawn<Executor>* initiation) noexcept {
  return initiation;
}
inline std::nullptr_t find_co_spawn(const void*) noexcept { return nullptr; }
template <class Wrapper>
  requires requires(Wrapper wrapper) { wrapper.initiation_; }
auto find_co_spawn(Wrapper* wrapper) noexcept {
  return find_co_spawn(&wrapper->initiation_);
}

/// Asio's strand behind a `shared_ptr`. An `any_io_executor` would share so large an executor through a count of its
/// own, which uses a fence, and ThreadSanitizer would report that count as a race in users' programs.
class BoxedStrand {
  using Inner = net::strand<net::any_io_executor>;

 public:
  explicit BoxedStrand(Inner inner) : inner_(std::make_shared<const Inner>(std::move(inner))) {}

  template <class Fn>
  void execute(Fn&& fn) const {
    inner_->execute(std::forward<Fn>(fn));
  }

  BoxedStrand require(net::execution::blocking_t::never_t never) const {
    return BoxedStrand(net::require(*inner_, never));
  }
  BoxedStrand require(net::execution::blocking_t::possibly_t possibly) const { return preferring(possibly); }
  BoxedStrand require(net::execution::outstanding_work_t::tracked_t tracked) const { return preferring(tracked); }
  BoxedStrand require(net::execution::outstanding_work_t::untracked_t untracked) const { return preferring(untracked); }
  net::execution_context& query(net::execution::context_t context) const { return net::query(*inner_, context); }

  bool operator==(const BoxedStrand& other) const noexcept { return *inner_ == *other.inner_; }

 private:
  template <class Property>
  BoxedStrand preferring(Property property) const {
    return BoxedStrand(net::prefer(*inner_, property));
  }

  std::shared_ptr<const Inner> inner_;
};

/// Returns the strand of an `AsioStream`, if `executor` is that strand's, and otherwise an empty handle.
inline Strand::Handle stream_strand_of(const net::any_io_executor& executor) noexcept {
  if (executor.target_type() != typeid(StrandExecutor)) return {};
  return Strand::Handle(&executor.target<StrandExecutor>()->strand());
}

inline StrandExecutor strand_on(NoExecutor) { return StrandExecutor(Strand::make()); }
inline StrandExecutor strand_on(StrandExecutor executor) noexcept { return executor; }

/// The strand is type-erased, so that an operation is compiled once for all such executors.
inline net::any_io_executor strand_on(const net::any_io_executor& executor) {
  return BoxedStrand(net::make_strand(executor));
}

/// Returns true for the executor of an `io_context` or a `thread_pool` that has stopped. An executor leads only to the
/// base class of those, which is not polymorphic, so the question goes to the service behind both.
inline bool has_stopped(net::any_io_executor executor) {
  net::execution_context& context = net::query(executor, net::execution::context);
  using Service = net::detail::io_context_impl;
  return net::has_service<Service>(context) && net::use_service<Service>(context).stopped();
}

}  // namespace rouse::detail
