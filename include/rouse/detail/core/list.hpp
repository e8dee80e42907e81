#pragma once

#include <utility>

#include <rouse/detail/core/assertion.hpp>

namespace rouse::detail {

/// The base class of a `T` that can be a node of a `List<T>`.
template <class T>
struct ListLinks {
  T* next = nullptr;  ///< Null while the node is in no list.
  T* previous = nullptr;

  bool is_linked() const noexcept { return next != nullptr; }
};

/// An intrusive, circular, doubly linked list. The list is one pointer, allocates nothing and does not own its nodes.
/// It is not thread-safe.
template <class T>
class List {
 public:
  bool is_empty() const noexcept { return front_ == nullptr; }
  T* front() const noexcept { return front_; }
  /// The node that follows `node`, or null if `node` is the last.
  T* after(const T& node) const noexcept { return node.next == front_ ? nullptr : node.next; }

  /// Overwrites the node's links. The node must be in no list, or in one that is never used again, as after a `fork()`.
  void push_back(T& node) noexcept {
    if (front_) {
      link_before(*front_, node);
    } else {
      front_ = node.next = node.previous = &node;
    }
  }

  void push_front(T& node) noexcept {
    push_back(node);
    front_ = &node;
  }

  void insert_after(T& position, T& node) noexcept { link_before(*position.next, node); }

  /// The node may also be in another list, as long as it is not the front of that list. The timer wheel relies on that.
  void remove(T& node) noexcept {
    ROUSE_ASSERT(node.next != nullptr, "a node is removed only while it is in a list");
    if (front_ == &node) front_ = after(node);
    node.previous->next = node.next;
    node.next->previous = node.previous;
    node.next = nullptr;
  }

  T* pop_front() noexcept {
    T* node = front_;
    if (node) remove(*node);
    return node;
  }

  /// Empties the list, and calls `visit` with each node in order, once that node is unlinked.
  template <class Visit>
  void unlink_all(Visit visit) noexcept {
    T* const first = std::exchange(front_, nullptr);
    for (T* node = first; node != nullptr;) {
      T* const next = std::exchange(node->next, nullptr);
      visit(*node);
      node = next == first ? nullptr : next;
    }
  }

 private:
  static void link_before(T& position, T& node) noexcept {
    node.next = &position;
    node.previous = position.previous;
    position.previous->next = &node;
    position.previous = &node;
  }

  T* front_ = nullptr;
};

}  // namespace rouse::detail
