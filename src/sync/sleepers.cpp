#include <rouse/detail/sync/sleepers.hpp>

#include <algorithm>
#include <cstdint>

namespace rouse::detail {
namespace {

using Tree = WeightedWaiter*;

/// A node is above those of lower rank. Any well mixed function of the ticket will do.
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

/// Every waiter of the first tree is older than those of the second.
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

/// The waiter that has this very ticket, if any, is in neither half.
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
  const auto has_one = [count](Tree part) { return part != nullptr && part->least_wanted <= count; };
  if (!has_one(tree)) return nullptr;
  while (has_one(tree->older) || tree->wants > count) tree = has_one(tree->older) ? tree->older : tree->younger;
  return tree;
}

}  // namespace

void Sleepers::add(Waiter& waiter) noexcept {
  if (waiter.wants == 1) {
    // Only older waiters ever go in front of one, so each reaches the front.
    const Waiter* first = wanting_one_.front();
    return first && waiter.ticket < first->ticket ? wanting_one_.push_front(waiter) : wanting_one_.push_back(waiter);
  }
  waiter.next = &waiter;
  const Halves others = split_tree(root_, waiter.ticket);
  Tree alone = with_children(static_cast<WeightedWaiter*>(&waiter), nullptr, nullptr);
  root_ = merge_trees(merge_trees(others.older, alone), others.younger);
}

void Sleepers::remove(Waiter& waiter) noexcept {
  if (waiter.wants == 1) return wanting_one_.remove(waiter);
  waiter.next = nullptr;
  const Halves others = split_tree(root_, waiter.ticket);
  root_ = merge_trees(others.older, others.younger);
}

Waiter* Sleepers::oldest_of_both(std::size_t count) const noexcept {
  Waiter* one = wanting_one_.front();
  Waiter* more = oldest_in_tree(root_, count);
  return one == nullptr || (more != nullptr && more->ticket < one->ticket) ? more : one;
}

}  // namespace rouse::detail
