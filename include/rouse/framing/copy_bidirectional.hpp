#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <system_error>

#include <rouse/io/copy.hpp>
#include <rouse/io/stream.hpp>

namespace rouse {

/// How many bytes `copy_bidirectional` has copied in each direction.
struct CopiedBytes {
  std::uint64_t a_to_b = 0;
  std::uint64_t b_to_a = 0;

  friend bool operator==(const CopiedBytes&, const CopiedBytes&) = default;
};

/// The future of `copy_bidirectional`.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] CopyBidirectional {
 public:
  CopyBidirectional(ReaderRef from_a, WriterRef to_a, ReaderRef from_b, WriterRef to_b) noexcept
      : a_to_b_(from_a, to_b), b_to_a_(from_b, to_a) {}

  Poll<Result<CopiedBytes>> poll(Context& cx);
  void describe(Inspector& inspector) const;

 private:
  /// A copy, and then a shutdown.
  struct OneWay {
    OneWay(ReaderRef reader, WriterRef writer) noexcept : copying(reader, writer), to(writer) {}

    /// Makes what progress it can. Returns the error, if there is one.
    std::error_code advance(Context& cx);

    Copy copying;
    WriterRef to;
    std::optional<std::uint64_t> total;  ///< It is set when the copy has ended.
    bool is_shut_down = false;
  };

  OneWay a_to_b_;
  OneWay b_to_a_;
  bool has_started_ = false;
};

/// Copies from `a` to `b` and from `b` to `a`, each as `copy` does, until both streams have ended. This is a future of
/// `Result<CopiedBytes>`. When one stream ends, the call shuts down the other's writing, and the opposite direction
/// goes on.
///
/// Errors: the first error of either stream. A shutdown that fails only because its peer has closed is not an error.
/// Any other error ends the call, which does not wait for the opposite direction. The failed direction is not shut
/// down, since that would pass a broken stream off as a whole one. Passing one stream twice throws `UsageError`.
///
/// Cancel safety: the bytes that a call had read and not yet written are lost if it is cancelled or fails.
template <class A, class B>
  requires Readable<A> && Writable<A> && Readable<B> && Writable<B>
CopyBidirectional copy_bidirectional(A& a ROUSE_LIFETIMEBOUND, B& b ROUSE_LIFETIMEBOUND) {
  if constexpr (std::same_as<A, B>) {
    if (std::addressof(a) == std::addressof(b)) {
      throw UsageError("copy_bidirectional() was given one stream twice: use copy() for an echo");
    }
  }
  return {a, a, b, b};
}

}  // namespace rouse
