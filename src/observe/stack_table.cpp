#include "observe/stack_table.hpp"

#include <cstring>
#include <span>

namespace rouse::detail {

using EntryKind = StackEntry::Kind;

std::uint32_t Interner::number_of(std::string_view text) {
  if (const auto known = numbers_.find(text); known != numbers_.end()) return known->second;
  const auto number = static_cast<std::uint32_t>(texts_.size());
  numbers_.emplace(texts_.emplace_back(text), number);
  return number;
}

void StackTable::frame(std::string_view function, std::source_location line) {
  const Item item{EntryKind::frame, texts_.number_of(function), line, 1};
  const bool has_previous = items_.size() > (branch_starts_.empty() ? 0 : branch_starts_.back());
  if (has_previous && items_.back().kind == item.kind && items_.back().content == item.content &&
      items_.back().place.line() == line.line()) {
    ++items_.back().count;
  } else {
    items_.push_back(item);
  }
}

void StackTable::waits_for(std::string_view what) {
  items_.push_back({EntryKind::wait, texts_.number_of(what), {}, 1});
}

void StackTable::enter_branch() { branch_starts_.push_back(items_.size()); }

void StackTable::leave_branch() {
  if (branch_starts_.empty()) return;
  const std::uint32_t branch = number_level();
  branch_starts_.pop_back();
  items_.push_back({EntryKind::branch, branch, {}, 1});
}

std::uint32_t StackTable::finish_stack() {
  while (!branch_starts_.empty()) leave_branch();
  return number_level();
}

// Removes the items of the innermost branch, merges the equal branches among them, and returns the number of the stack
// that they form.
std::uint32_t StackTable::number_level() {
  const std::size_t start = branch_starts_.empty() ? 0 : branch_starts_.back();
  std::unordered_map<std::uint32_t, std::size_t> place_of_branch;
  std::size_t end = start;
  for (const Item item : std::span(items_).subspan(start)) {
    const std::size_t place =
        item.kind == EntryKind::branch ? place_of_branch.try_emplace(item.content, end).first->second : end;
    if (place == end) {
      items_[end++] = item;
    } else {
      ++items_[place].count;
    }
  }
  const std::uint32_t number =
      stacks_.number_of({reinterpret_cast<const char*>(items_.data() + start), (end - start) * sizeof(Item)});
  items_.resize(start);
  return number;
}

std::vector<StackEntry> StackTable::entries_of(std::uint32_t stack) const {
  std::vector<StackEntry> entries;
  append_entries(stack, 0, entries);
  return entries;
}

void StackTable::append_entries(std::uint32_t stack, std::size_t depth, std::vector<StackEntry>& entries) const {
  const std::string& bytes = stacks_.text_of(stack);
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(Item)) {
    Item item{};
    std::memcpy(&item, bytes.data() + offset, sizeof item);
    const bool is_branch = item.kind == EntryKind::branch;
    entries.push_back({item.kind, is_branch ? "" : texts_.text_of(item.content), item.place, depth, item.count});
    if (is_branch) append_entries(item.content, depth + 1, entries);
  }
}

}  // namespace rouse::detail
