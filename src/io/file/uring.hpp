// The calls into liburing. In a build without liburing, `open` always fails. One thread at a time may use a `Uring`.
#pragma once

#include <memory>
#include <optional>

#include "io/file/open_file.hpp"

struct io_uring;  // NOLINT(readability-identifier-naming): liburing's name

namespace rouse::detail {

class Uring {
 public:
  struct Completion {
    void* token;
    int result;  ///< A count, or a negated `errno`.
  };

  /// Opens a ring with room for `capacity` completions, or fails if the kernel refuses for any reason.
  static std::optional<Uring> open(unsigned capacity);

  /// The descriptor, which gets an event with each completion.
  int fd() const noexcept;
  /// Hands one transfer to the kernel. After a failure the kernel does not have it, and `submit` must not be called
  /// again, since that would submit the failed transfer too.
  bool submit(int file, const FileTransfer& transfer, void* token) noexcept;
  /// Takes the next completion. Unless `may_wait` is set, the answer is empty if there is none.
  std::optional<Completion> take(bool may_wait) noexcept;

 private:
  std::shared_ptr<io_uring> ring_;
};

}  // namespace rouse::detail
