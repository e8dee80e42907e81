// Shared objects whose memory comes from the pool.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

template <class T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() noexcept = default;
  /// libc++'s node handles convert allocators implicitly.
  template <class Other>
  explicit(false) PoolAllocator(const PoolAllocator<Other>&) noexcept {}

  // NOLINTBEGIN(bugprone-sizeof-expression): a deque allocates an array of pointers
  T* allocate(std::size_t count) { return static_cast<T*>(pool_allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { pool_free(static_cast<void*>(block), count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const PoolAllocator&) const = default;
};

/// `std::make_shared`, with the object and its counts in one block from the pool.
template <class T, class... Arguments>
std::shared_ptr<T> make_pooled(Arguments&&... arguments) {
  return std::allocate_shared<T>(PoolAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace rouse::detail
