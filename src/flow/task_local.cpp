#include <rouse/flow/task_local.hpp>

#include <new>

#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

// The list is taken apart in a loop, because the bindings' destructors would otherwise recurse.
LocalBinding::~LocalBinding() {
  // The value goes first, because it may refer to the value of an outer binding.
  value.reset();
  while (outer.use_count() == 1) {
    // use_count() is a relaxed load. Taking a reference orders the write below after whatever other threads did before
    // they dropped their references.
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
    // Without memory for the copy, the hidden binding stays in the list. It lives longer, but is still hidden.
    outer = share_locals();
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
