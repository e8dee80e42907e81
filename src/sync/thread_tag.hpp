#pragma once

#include <cstdint>

namespace rouse::detail {

/// A number that is not 0, and that no other living thread has. It is in a file of its own so that a model, whose
/// threads are fibers, can define it differently.
std::uintptr_t this_thread_tag() noexcept;

}  // namespace rouse::detail
