#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <rouse/observe/dump.hpp>

#include "observe/wait_graph.hpp"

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

/// The `StackEntry::type` for the `kind` and the `type_of` of an `Awaited`. Either may be empty.
std::string primitive_type(std::string_view kind, std::string_view type_of);

/// Keeps each different async stack once, so that a million equal stacks cost only a number each. What tells
/// the tasks apart, such as who holds the locks that they wait for, goes only to the graph.
class StackTable final : public WaitGraph {
 public:
  StackTable() { texts_.number_of(""); }

  void frame(std::string_view function, std::source_location line) override;
  void waits_for(std::string_view what) override;
  void waits_on(std::string_view what, const Awaited& awaited) override;
  void enter_branch() override;
  void leave_branch() override;

  /// Returns the number of the stack that has been described since the last call.
  std::uint32_t finish_stack();
  std::vector<StackEntry> entries_of(std::uint32_t stack) const;
  /// Where one of the graph's waits is among the entries of its task's stack.
  std::size_t entry_of_wait(std::size_t wait) const noexcept { return entries_of_waits_[wait]; }

 private:
  /// One entry of a stack. The struct has no padding, so that a row of items can be compared as bytes.
  struct Item {
    StackEntry::Kind kind;
    std::uint32_t content;  ///< The number of a text, or of a branch's stack.
    std::source_location place;
    std::uint64_t count;
    // These are those of an `Awaited`, as the number of a text each.
    std::uint32_t primitive = 0;
    std::uint32_t type_of = 0;
  };

  /// Removes the items of the innermost branch, and returns the number of the stack that they form.
  std::uint32_t number_level();
  void push(const Item& item, std::size_t waits_before);
  void append_entries(std::uint32_t stack, std::size_t depth, std::vector<StackEntry>& entries) const;

  Interner texts_;  ///< The number 0 is the empty text.
  Interner stacks_;
  std::vector<Item> items_;
  std::vector<std::size_t> branch_starts_;
  std::vector<std::size_t> lengths_;  ///< For each stack, how many entries it has with those of its branches.
  /// While a wait's task is being described, this counts from the start of the item that the wait is in.
  std::vector<std::size_t> entries_of_waits_;
  std::vector<std::size_t> waits_before_;  ///< For each of `items_`, how many waits the graph had before the item.
};

}  // namespace rouse::detail
