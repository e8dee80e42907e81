// Lets the compiler warn of a future that outlives something that it refers to.
#pragma once

#include <type_traits>

// The function's result refers to this parameter, or to `*this` if the macro follows the parameter list. clang then
// warns if a result that refers to a temporary is stored, or if one that refers to a local variable is returned.
#if __has_cpp_attribute(clang::lifetimebound)
#define ROUSE_LIFETIMEBOUND [[clang::lifetimebound]]
#else
#define ROUSE_LIFETIMEBOUND
#endif

namespace rouse::detail {

/// Marks a future that writes the bytes of a temporary, so that `spawn` can warn of it on any compiler. Awaiting the
/// future in the same expression is correct. The marked future converts to `F`.
template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] ViewsTemporary : public F {
 public:
  explicit ViewsTemporary(F&& future) noexcept(std::is_nothrow_move_constructible_v<F>) : F(static_cast<F&&>(future)) {}
};

/// True for a marked future, and for a `timeout`, a `join` or the like around one.
template <class F>
inline constexpr bool views_temporary = false;
template <template <class...> class Combinator, class... Fs>
inline constexpr bool views_temporary<Combinator<Fs...>> = (views_temporary<Fs> || ...);
template <class F>
inline constexpr bool views_temporary<ViewsTemporary<F>> = true;

}  // namespace rouse::detail
