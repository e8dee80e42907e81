#pragma once

#include <atomic>
#include <memory>

namespace rouse::test {

/// Hands out tokens, and counts their destructions. A `Census` must outlive its tokens.
class Census {
  struct CountDestruction {
    void operator()(Census* census) const noexcept { ++census->destroyed_; }
  };

 public:
  /// A token is move-only. Destroying a token that was moved from does not count.
  using Token = std::unique_ptr<Census, CountDestruction>;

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
