// Hides the library's header of this name, because all the threads of a model are fibers of one real thread.
#pragma once

#include <array>

#include "model.hpp"

namespace rouse::detail {

inline const void* this_threads_address() noexcept {
  static const std::array<char, model::most_threads> places{};
  return &places.at(model::thread_index());
}

}  // namespace rouse::detail
