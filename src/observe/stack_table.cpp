#include "observe/stack_table.hpp"

#include <cstring>

#include "observe/short_names.hpp"

namespace rouse::detail {

using EntryKind = StackEntry::Kind;

std::uint32_t Interner::number_of(std::string_view text) {
  if (const auto known = numbers_.find(text); known != numbers_.end()) return known->second;
  const auto number = static_cast<std::uint32_t>(texts_.size());
  numbers_.emplace(texts_.emplace_back(text), number);
  return number;
}

std::string primitive_type(std::string_view kind, std::string_view type_of) {
  const std::string argument = type_of.empty() ? "void" : short_type_name(type_of);
  return std::string(kind) + (argument == "void" ? "" : '<' + argument + '>');
}

void StackTable::frame(std::string_view function, std::source_location line) {
  WaitGraph::frame(function, line);
  const Item item{EntryKind::frame, texts_.number_of(function), line, 1};
  const bool has_previous = items_.size() > (branch_starts_.empty() ? 0 : branch_starts_.back());
  if (has_previous && items_.back().kind == item.kind && items_.back().content == item.content &&
      items_.back().place.line() == line.line()) {
    ++items_.back().count;
  } else {
    push(item, waits().size());
  }
}

void StackTable::waits_for(std::string_view what) {
  WaitGraph::waits_for(what);
  push({EntryKind::wait, texts_.number_of(what), {}, 1}, waits().size());
}

void StackTable::waits_on(std::string_view what, const Awaited& awaited) {
  const std::size_t waits_before = waits().size();
  WaitGraph::waits_on(what, awaited);
  entries_of_waits_.resize(waits().size());
  const auto number_of = [this](const char* text) { return text ? texts_.number_of(text) : 0; };
  push({EntryKind::wait, texts_.number_of(what), awaited.made_at, 1, number_of(awaited.kind),
        number_of(awaited.type_of)},
       waits_before);
}

void StackTable::enter_branch() {
  WaitGraph::enter_branch();
  branch_starts_.push_back(items_.size());
}

void StackTable::leave_branch() {
  if (branch_starts_.empty()) return;
  WaitGraph::leave_branch();
  const std::size_t start = branch_starts_.back();
  const std::size_t waits_before = start < items_.size() ? waits_before_[start] : waits().size();
  const std::uint32_t branch = number_level();
  branch_starts_.pop_back();
  push({EntryKind::branch, branch, {}, 1}, waits_before);
}

void StackTable::push(const Item& item, std::size_t waits_before) {
  items_.push_back(item);
  waits_before_.push_back(waits_before);
}

std::uint32_t StackTable::finish_stack() {
  while (!branch_starts_.empty()) leave_branch();
  return number_level();
}

// Equal branches are merged, so their waits share an entry.
std::uint32_t StackTable::number_level() {
  struct Place {
    std::size_t item;
    std::size_t entry;
  };
  const std::size_t start = branch_starts_.empty() ? 0 : branch_starts_.back();
  std::unordered_map<std::uint32_t, Place> place_of_branch;
  Place end{.item = start, .entry = 0};
  for (std::size_t index = start; index < items_.size(); ++index) {
    const Item item = items_[index];
    const bool is_branch = item.kind == EntryKind::branch;
    const Place place = is_branch ? place_of_branch.try_emplace(item.content, end).first->second : end;
    if (place.item == end.item) {
      items_[end.item++] = item;
      end.entry += 1 + (is_branch ? lengths_[item.content] : 0);
    } else {
      ++items_[place.item].count;
    }
    const std::size_t waits_after = index + 1 < items_.size() ? waits_before_[index + 1] : waits().size();
    for (std::size_t wait = waits_before_[index]; wait < waits_after; ++wait)
      entries_of_waits_[wait] += place.entry + (is_branch ? 1 : 0);
  }
  const std::uint32_t number =
      stacks_.number_of({reinterpret_cast<const char*>(items_.data() + start), (end.item - start) * sizeof(Item)});
  if (number == lengths_.size()) lengths_.push_back(end.entry);
  items_.resize(start);
  waits_before_.resize(start);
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
    entries.back().type = primitive_type(texts_.text_of(item.primitive), texts_.text_of(item.type_of));
    if (is_branch) append_entries(item.content, depth + 1, entries);
  }
}

}  // namespace rouse::detail
