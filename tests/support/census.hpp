#pragma once

#include <atomic>
#include <memory>

namespace rouse::test {

/// Counts destructions. It must outlive its tokens.
class Census {
  struct Bury {
    void operator()(Census* census) const noexcept { ++census->destroyed_; }
  };

 public:
  /// Move-only. One that was moved from does not count.
  using Token = std::unique_ptr<Census, Bury>;

  Token token() noexcept {
    ++made_;
    return Token(this);
  }

  int destroyed() const noexcept { return destroyed_; }
  /// Negative if a token was destroyed twice.
  int alive() const noexcept { return made_ - destroyed_; }

 private:
  std::atomic<int> made_ = 0;
  std::atomic<int> destroyed_ = 0;
};

}  // namespace rouse::test
