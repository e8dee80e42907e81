#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <rouse/io/stream.hpp>

namespace rouse {

/// The future of `copy`.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Copy {
 public:
  Copy(ReaderRef from, WriterRef to) noexcept : from_(from), to_(to) {}
  Copy(Copy&&) noexcept = default;

  Poll<Result<std::uint64_t>> poll(Context& cx);
  void describe(Inspector& inspector) const {
    unwritten_.empty() ? from_.describe(inspector) : to_.describe(inspector);
  }

 private:
  ReaderRef from_;
  WriterRef to_;
  std::unique_ptr<std::byte[]> buffer_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero the bytes
  std::size_t buffer_size_ = 0;
  std::span<const std::byte> unwritten_;
  std::uint64_t total_ = 0;
  bool filled_buffer_ = true;
  bool needs_flush_ = false;
  bool at_end_ = false;
};

/// Copies bytes until `from` ends. This is a future of `Result<std::uint64_t>`: the number of bytes copied. The copy
/// reads no further ahead than one buffer of at most 64 kB, and flushes `to` whenever `from` has no bytes ready. The
/// copy does not shut `to` down.
///
/// Errors: the first error of either stream.
///
/// Cancel safety: the bytes that a cancelled copy had read and not yet written are lost.
inline Copy copy(ReaderRef from ROUSE_LIFETIMEBOUND, WriterRef to ROUSE_LIFETIMEBOUND) noexcept { return {from, to}; }

}  // namespace rouse
