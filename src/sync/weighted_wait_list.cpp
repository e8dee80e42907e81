#include <rouse/detail/sync/weighted_wait_list.hpp>

#include <algorithm>
#include <cstdint>

namespace rouse::detail {
namespace {

using Tree = WeightedWaiter*;

/// A node's rank is higher than that of every node below it. Any well-mixed function of the ticket would do.
std::uint64_t rank_of(const Waiter& waiter) noexcept {
  constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
  const std::uint64_t mixed = waiter.ticket * odd_multiplier;
  return (mixed ^ (mixed >> 32)) * odd_multiplier;
}

Tree with_children(Tree node, Tree older, Tree younger) noexcept {
  node->older = older;
  node->younger = younger;
  node->least_wanted = node->wants;
  if (older) node->least_wanted = std::min(node->least_wanted, older->least_wanted);
  if (younger) node->least_wanted = std::min(node->least_wanted, younger->least_wanted);
  return node;
}

/// Every waiter in `older` must be older than every waiter in `younger`.
Tree merge_trees(Tree older, Tree younger) noexcept {
  if (older == nullptr || younger == nullptr) return older ? older : younger;
  if (rank_of(*older) > rank_of(*younger)) {
    return with_children(older, older->older, merge_trees(older->younger, younger));
  }
  return with_children(younger, merge_trees(older, younger->older), younger->younger);
}

struct Halves {
  Tree older = nullptr;
  Tree younger = nullptr;
};

/// Splits a tree at `ticket`. A waiter that has exactly that ticket ends up in neither half.
Halves split_tree(Tree tree, std::uint64_t ticket) noexcept {
  if (tree == nullptr) return {};
  if (tree->ticket == ticket) return {tree->older, tree->younger};
  if (tree->ticket < ticket) {
    const Halves below = split_tree(tree->younger, ticket);
    return {with_children(tree, tree->older, below.older), below.younger};
  }
  const Halves below = split_tree(tree->older, ticket);
  return {below.older, with_children(tree, below.younger, tree->younger)};
}

Waiter* oldest_in_tree(Tree tree, std::size_t count) noexcept {
  const auto has_fit = [count](Tree part) { return part != nullptr && part->least_wanted <= count; };
  if (!has_fit(tree)) return nullptr;
  while (has_fit(tree->older) || tree->wants > count) tree = has_fit(tree->older) ? tree->older : tree->younger;
  return tree;
}

}  // namespace

void WeightedWaitList::add(Waiter& waiter) noexcept {
  ROUSE_ASSERT(!waiter.is_linked(), "a waiter is in one list at a time");
  if (waiter.wants == 1) {
    // A waiter that comes back with an old ticket goes to one end, so the list is not strictly sorted. Only an older
    // waiter is ever put in front of another, so every waiter reaches the front in the end.
    const Waiter* first = wanting_one_.front();
    return first && waiter.ticket < first->ticket ? wanting_one_.push_front(waiter) : wanting_one_.push_back(waiter);
  }
  waiter.next = &waiter;  // for is_linked()
  const Halves others = split_tree(root_, waiter.ticket);
  Tree alone = with_children(static_cast<WeightedWaiter*>(&waiter), nullptr, nullptr);
  root_ = merge_trees(merge_trees(others.older, alone), others.younger);
}

void WeightedWaitList::remove(Waiter& waiter) noexcept {
  if (waiter.wants == 1) return wanting_one_.remove(waiter);
  waiter.next = nullptr;
  const Halves others = split_tree(root_, waiter.ticket);
  root_ = merge_trees(others.older, others.younger);
}

Waiter* WeightedWaitList::oldest_of_both(std::size_t count) const noexcept {
  Waiter* one = wanting_one_.front();
  Waiter* more = oldest_in_tree(root_, count);
  return one == nullptr || (more != nullptr && more->ticket < one->ticket) ? more : one;
}

}  // namespace rouse::detail
