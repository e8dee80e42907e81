#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rouse/io/stream.hpp>

namespace rouse {
namespace detail {

/// The bytes that have been read from a stream, and not yet by its user.
class ReadAhead {
 public:
  /// A search for a delimiter, which goes on from poll to poll.
  struct Search {
    std::string delimiter;
    std::size_t limit;
    bool is_for_line;
    std::uint64_t searched_to = 0;  ///< A position in the whole stream.
  };

  ReadAhead() noexcept = default;
  ReadAhead(ReadAhead&& other) noexcept { swap(other); }
  ReadAhead& operator=(ReadAhead&& other) noexcept {
    ReadAhead(std::move(other)).swap(*this);
    return *this;
  }

  std::string_view bytes() const noexcept { return {storage_.data() + begin_, end_ - begin_}; }
  void consume(std::size_t count);

  /// Reads once more, so that at most `room` bytes are held. Gives how many came.
  Poll<Result<std::size_t>> poll_fill(ReaderRef stream, Context& cx, std::size_t room);
  Poll<Result<std::size_t>> poll_read(ReaderRef stream, Context& cx, std::span<std::byte> buffer);
  Poll<Result<void>> poll_exact(ReaderRef stream, Context& cx, std::span<std::byte> buffer, std::size_t limit);
  Poll<Result<std::string>> poll_until(ReaderRef stream, Context& cx, Search& search);

 private:
  Result<std::string> take_found(std::size_t length, const Search& search);
  void swap(ReadAhead& other) noexcept;

  std::vector<char> storage_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::uint64_t consumed_ = 0;
  std::size_t size_before_idle_ = 0;  ///< The storage is freed while it is empty and waits.
};

template <class Step>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] BufferedRead {
 public:
  explicit BufferedRead(Step step) : step_(std::move(step)) {}
  auto poll(Context& cx) { return step_(cx); }
  void describe(Inspector& inspector) const { inspector.waits_for("a stream, to read"); }

 private:
  Step step_;
};

}  // namespace detail

/// Reads lines and messages from a stream, for one task at a time. Made from an lvalue it refers to that stream, and
/// from an rvalue it owns it. It must not be moved while a call is under way.
///
/// Cancel safety: no call loses a byte, whether it is cancelled or fails. The next call sees all that had come.
template <Readable S>
class BufferedReader {
 public:
  static constexpr std::size_t default_limit = std::size_t{64} * 1024;

  /// No call buffers much more than `limit` bytes: it fails with `Errc::too_long` instead.
  explicit BufferedReader(S&& stream, std::size_t limit = default_limit)
      : stream_(std::forward<S>(stream)), limit_(limit) {}

  /// The next line, without its `\n` or `\r\n`. The last may lack that, and after it comes `Errc::end_of_stream`.
  /// `limit`, which counts the line ending, stands in for the reader's.
  auto read_line(std::optional<std::size_t> limit = {}) { return search("\n", limit, true); }

  /// Everything up to and including `delimiter`, or `Errc::end_of_stream` if that never comes.
  auto read_until(std::string_view delimiter, std::optional<std::size_t> limit = {}) {
    if (delimiter.empty()) detail::throw_usage_error("read_until() was given an empty delimiter");
    return search(delimiter, limit, false);
  }
  auto read_until(char delimiter, std::optional<std::size_t> limit = {}) {
    return search({&delimiter, 1}, limit, false);
  }

  /// Fills `buffer`, all at once when enough has come, or fails with `Errc::end_of_stream`.
  auto read_exact(Buffer buffer, std::optional<std::size_t> limit = {}) {
    return detail::BufferedRead([this, buffer, most = limit.value_or(limit_)](Context& cx) {
      return ahead_.poll_exact(stream_, cx, buffer, most);
    });
  }

  /// Gives how many bytes were read, and 0 at the end. An empty buffer throws `UsageError`.
  auto read(Buffer buffer) noexcept { return read_some(*this, buffer); }

  /// For a parser of your own: reads more into `buffered()`, and gives how many bytes came, or 0 at the end.
  auto fill() {
    return detail::BufferedRead([this](Context& cx) -> Poll<Result<std::size_t>> {
      if (!cx.spend_budget()) return pending;
      return ahead_.poll_fill(stream_, cx, limit_);
    });
  }
  /// What has come and has not been read. It is valid until the next call.
  std::string_view buffered() const noexcept { return ahead_.bytes(); }
  /// Drops that many bytes from the front of `buffered()`.
  void consume(std::size_t count) { ahead_.consume(count); }

  S& stream() noexcept { return stream_; }

  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) {
    return ahead_.poll_read(stream_, cx, buffer);
  }

 private:
  auto search(std::string_view delimiter, std::optional<std::size_t> limit, bool is_for_line) {
    detail::ReadAhead::Search state{std::string(delimiter), limit.value_or(limit_), is_for_line};
    return detail::BufferedRead(
        [this, state = std::move(state)](Context& cx) mutable { return ahead_.poll_until(stream_, cx, state); });
  }

  S stream_;
  std::size_t limit_;
  detail::ReadAhead ahead_;
};

template <class S>
BufferedReader(S&&) -> BufferedReader<S>;
template <class S>
BufferedReader(S&&, std::size_t) -> BufferedReader<S>;

}  // namespace rouse
