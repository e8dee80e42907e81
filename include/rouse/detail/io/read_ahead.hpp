#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rouse/io/stream.hpp>

namespace rouse::detail {

/// The buffer of a `BufferedReader`: the bytes that have been read from the stream, and that the user has not consumed.
class ReadAhead {
 public:
  /// The state of a search for a delimiter, which continues from poll to poll.
  struct Search {
    std::string delimiter;
    std::size_t limit;
    bool is_for_line;
    std::uint64_t searched_to = 0;  ///< How far the search has come, as an offset from the start of the stream.
  };

  ReadAhead() noexcept = default;
  ReadAhead(ReadAhead&& other) noexcept { swap(other); }
  ReadAhead& operator=(ReadAhead&& other) noexcept {
    ReadAhead(std::move(other)).swap(*this);
    return *this;
  }

  std::string_view bytes() const noexcept { return {storage_.data() + begin_, end_ - begin_}; }
  void consume(std::size_t count);

  /// Reads from the stream once, and gives how many bytes came. At most `room` bytes are buffered afterwards.
  Poll<Result<std::size_t>> poll_fill(ReaderRef stream, Context& cx, std::size_t room);
  Poll<Result<std::size_t>> poll_read(ReaderRef stream, Context& cx, std::span<std::byte> buffer);
  Poll<Result<void>> poll_exact(ReaderRef stream, Context& cx, std::span<std::byte> buffer, std::size_t limit);
  Poll<Result<std::string>> poll_until(ReaderRef stream, Context& cx, Search& search);

 private:
  Result<std::string> take_found(std::size_t length, const Search& search);
  void swap(ReadAhead& other) noexcept;

  // The buffered bytes are those of `storage_` from `begin_` to `end_`.
  std::vector<char> storage_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::uint64_t consumed_ = 0;  ///< The offset of `begin_` from the start of the stream.
  /// An empty reader frees its storage while it waits. This is the size to allocate again.
  std::size_t size_before_idle_ = 0;
};

/// The future of a `BufferedReader`'s call. Each poll calls `step`.
template <class Step>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] BufferedRead {
 public:
  explicit BufferedRead(Step step) : step_(std::move(step)) {}
  auto poll(Context& cx) { return step_(cx); }
  void describe(Inspector& inspector) const { inspector.waits_for("a stream, to read"); }

 private:
  Step step_;
};

}  // namespace rouse::detail
