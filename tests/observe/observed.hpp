#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {

inline constexpr std::string_view awkward_name = "say \"hi\"\n\\\xff";
/// What a JSON parser reads back for `awkward_name`.
inline constexpr std::string_view awkward_name_as_text = "say \"hi\"\n\\\uFFFD";
inline constexpr std::string_view awkward_name_quoted = R"("say \"hi\"\n\\)"
                                                        "\uFFFD\"";

inline bool has_text(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

/// Keeps workers stuck in a poll until it is released or destroyed. Declare a `Jam` after the runtime.
class Jam {
 public:
  Jam() = default;
  Jam(const Jam&) = delete;
  ~Jam() {
    release();
    for (JoinHandle<>& handle : handles_) block_on(handle);
  }

  /// Returns once a worker is stuck, in a task's first poll or in a later poll.
  void add(Runtime& runtime, std::string_view name = {}, bool in_first_poll = true, const Group& group = {}) {
    handles_.push_back(runtime.spawn(stick(in_first_poll), {.name = name, .group = group}));
    eventually([&] { return stuck_ == handles_.size(); });
  }

  void release() {
    is_released_ = true;
    is_released_.notify_all();
  }

 private:
  Task<> stick(bool in_first_poll) {
    if (!in_first_poll) co_await yield_now();
    ++stuck_;
    is_released_.wait(false);
  }

  std::vector<JoinHandle<>> handles_;
  std::atomic<std::size_t> stuck_ = 0;
  std::atomic<bool> is_released_ = false;
};

}  // namespace rouse::test
