#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <rouse/core/inspector.hpp>
#include <rouse/observe/dump.hpp>

namespace rouse::detail {

/// Gives each different string a number, from 0.
class Interner {
 public:
  std::uint32_t number_of(std::string_view text);
  const std::string& text_of(std::uint32_t number) const { return texts_[number]; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, std::uint32_t> numbers_;
};

/// Keeps each different async stack once, so that a million equal stacks cost only a number each.
class StackTable final : public Inspector {
 public:
  void frame(std::string_view function, std::source_location line) override;
  void waits_for(std::string_view what) override;
  void enter_branch() override;
  void leave_branch() override;

  /// Returns the number of the stack that has been described since the last call.
  std::uint32_t finish_stack();
  std::vector<StackEntry> entries_of(std::uint32_t stack) const;

 private:
  /// One entry of a stack. The struct has no padding, so that a row of items can be compared as bytes.
  struct Item {
    StackEntry::Kind kind;
    std::uint32_t content;  ///< The number of a text, or of a branch's stack.
    std::source_location place;
    std::uint64_t count;
  };

  std::uint32_t number_level();
  void append_entries(std::uint32_t stack, std::size_t depth, std::vector<StackEntry>& entries) const;

  Interner texts_;
  Interner stacks_;
  std::vector<Item> items_;
  std::vector<std::size_t> branch_starts_;
};

}  // namespace rouse::detail
