// What the library's own futures tell an `Inspector` beyond the text of their waits.
#pragma once

#include <source_location>

namespace rouse::detail {

class TaskHeader;
class Wakeable;

/// Who holds a lock. Either object may be gone, so the pointers are only compared with those of live objects.
struct LockHolder {
  const void* frame = nullptr;     ///< The coroutine or the fiber that has the guard. Null if that is not known.
  const Wakeable* task = nullptr;  ///< The task that was running the frame. It matters only while that task runs.
};

/// The object that a future waits on.
struct Awaited {
  const char* kind = nullptr;     ///< The name of a primitive, such as "Mutex" or "channel".
  const char* type_of = nullptr;  ///< `signature_with<T>()`, if the primitive is a template of `T`.
  std::source_location made_at = {};
  bool is_held = false;  ///< The object is a lock, and the future cannot take it just now.
  LockHolder holder = {};
  const TaskHeader* task = nullptr;  ///< The future waits for this task's end.
  const void* scope = nullptr;       ///< The future waits for the children of this scope.
};

/// A text from which a dump takes the name of `T`. Unlike `typeid`, it needs neither RTTI nor a complete type.
template <class T>
constexpr const char* signature_with() noexcept {
  return __PRETTY_FUNCTION__;
}

}  // namespace rouse::detail
