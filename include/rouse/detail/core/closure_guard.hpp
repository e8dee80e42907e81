// Some versions of g++ miscompile a temporary closure that is written inside a `co_await` expression: they copy the
// closure bit by bit, and destroy both copies. A future that was built from a temporary closure is therefore marked, so
// that `co_await` can refuse the future at compile time. docs/gcc-12.md describes the bug for users.
#pragma once

#include <type_traits>

namespace rouse::detail {

// The bug has been seen in g++ 11.4 and in 12.2 to 12.4, and not in 13.1 or 14.3.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
inline constexpr bool compiler_frees_closures_twice = true;
#else
inline constexpr bool compiler_frees_closures_twice = false;
#endif

/// What `move_named` makes of a closure, or of a marked future or stream. This class is never refused.
template <class T>
class Named : public T {
 public:
  static constexpr bool from_miscompiled_closure = false;
  explicit Named(T&& value) noexcept(std::is_nothrow_move_constructible_v<T>) : T(static_cast<T&&>(value)) {}
};

template <class T>
inline constexpr bool is_named = false;
template <class T>
inline constexpr bool is_named<Named<T>> = true;

/// True if the compiler would destroy the closure twice, were the closure written inside a `co_await` expression. `Fn`
/// is the deduced type of an `Fn&&` argument.
template <class Fn>
inline constexpr bool is_miscompiled_closure =
    compiler_frees_closures_twice && !std::is_reference_v<Fn> && !std::is_trivially_destructible_v<Fn> && !is_named<Fn>;

template <class F>
concept FromMiscompiledClosure = std::remove_cvref_t<F>::from_miscompiled_closure;

template <class T>
concept IsRefusedAsTemporary = is_miscompiled_closure<T> || FromMiscompiledClosure<T>;

/// Adds the mark to a future whose own type `F` does not depend on the closure. The marked future converts to `F`.
template <class F>
class Miscompiled : public F {
 public:
  static constexpr bool from_miscompiled_closure = true;
  Miscompiled(F&& future) noexcept(std::is_nothrow_move_constructible_v<F>) : F(static_cast<F&&>(future)) {}
};

/// Compilers do not inherit `nodiscard` from `F`. A `JoinHandle` may be dropped, and so uses `Miscompiled` itself.
template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] MiscompiledLazy : public Miscompiled<F> {
 public:
  using Miscompiled<F>::Miscompiled;
};

template <class F, bool miscompiled>
using MiscompiledIf = std::conditional_t<miscompiled, MiscompiledLazy<F>, F>;

}  // namespace rouse::detail
