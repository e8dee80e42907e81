#pragma once

#include <functional>
#include <unordered_map>
#include <utility>

#include <rouse/detail/coro/make_pooled.hpp>

namespace rouse::detail {

/// A simulation must never iterate over such a map, since addresses differ between runs. The nodes come from the memory
/// pool, because most steps add or remove one.
template <class Object, class Mapped>
using AddressMap = std::unordered_map<const Object*, Mapped, std::hash<const Object*>, std::equal_to<>,
                                      PoolAllocator<std::pair<const Object* const, Mapped>>>;

}  // namespace rouse::detail
