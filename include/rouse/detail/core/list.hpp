#pragma once

#include <utility>

namespace rouse::detail {

/// The links of a `List<T>` member, as a base class of `T`.
template <class T>
struct ListLinks {
  T* next = nullptr;  ///< Null while it is in no list.
  T* previous = nullptr;

  bool is_linked() const noexcept { return next != nullptr; }
};

/// An intrusive circular list. It is one pointer, allocates nothing and owns nothing.
template <class T>
class List {
 public:
  bool is_empty() const noexcept { return front_ == nullptr; }
  T* front() const noexcept { return front_; }
  /// Null after the last one.
  T* after(const T& node) const noexcept { return node.next == front_ ? nullptr : node.next; }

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

  void remove(T& node) noexcept {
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
