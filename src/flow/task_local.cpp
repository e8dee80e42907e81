#include <rouse/flow/task_local.hpp>

#include <new>

#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

// The list is taken apart in a loop, since its own destructors would recurse.
LocalBinding::~LocalBinding() {
  value.reset();  // first, since it may refer to an outer one
  while (outer.use_count() == 1) {
    // Taking a reference orders this after what other threads did before they dropped theirs.
    const std::shared_ptr<const LocalBinding> last = outer;
    outer = std::move(last->outer);
  }
}

void LocalBinding::link() noexcept {
  const LocalBinding* hidden = find_local(key);
  if (hidden == nullptr) {
    outer = share_locals();
    return;
  }
  // Other tasks share the list, so the part in front of the hidden binding is copied.
  try {
    std::shared_ptr<const LocalBinding>* end = &outer;
    for (const LocalBinding* binding = thread_context().services.locals; binding != hidden;
         binding = binding->outer.get()) {
      *end = std::make_shared<const LocalBinding>(binding->key, binding->value);
      end = &(*end)->outer;
    }
    *end = hidden->outer;
  } catch (const std::bad_alloc&) {
    outer = share_locals();  // the hidden binding then lives longer, and stays hidden
  }
}

std::shared_ptr<const LocalBinding> share_locals() {
  const LocalBinding* innermost = thread_context().services.locals;
  return innermost ? innermost->shared_from_this() : nullptr;
}

const LocalBinding* find_local(const void* key) noexcept {
  const LocalBinding* binding = thread_context().services.locals;
  while (binding && binding->key != key) binding = binding->outer.get();
  return binding;
}

}  // namespace rouse::detail
