#include <rouse/flow/task_local.hpp>

namespace rouse::detail {

std::shared_ptr<const LocalBinding> share_locals() {
  const LocalBinding* innermost = ambient().locals;
  return innermost ? innermost->shared_from_this() : nullptr;
}

const LocalBinding* find_local(const void* key) noexcept {
  const LocalBinding* binding = ambient().locals;
  while (binding && binding->key != key) binding = binding->outer.get();
  return binding;
}

}  // namespace rouse::detail
