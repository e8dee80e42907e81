// Turns the names that g++ and clang give to functions and types into those that a person would write.
#pragma once

#include <string>
#include <string_view>

namespace rouse::detail {

/// Keeps only the qualified name of a function, such as `Server::handle` or `main::lambda`. Text that is no signature
/// stays as it is.
std::string short_function_name(std::string_view signature);

/// Takes the type from a `signature_with<T>()`, and leaves out the standard library's default arguments.
std::string short_type_name(std::string_view signature);

}  // namespace rouse::detail
