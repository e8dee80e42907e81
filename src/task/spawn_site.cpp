#include <rouse/detail/task/spawn_site.hpp>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <string_view>
#include <utility>

#include <rouse/detail/task/task_header.hpp>

namespace rouse::detail {
namespace {

/// The line of the latest warning, so that a loop of spawns prints only one.
constinit std::atomic<std::uint_least32_t> line_of_latest_warning = 0;

/// Returns the function in which a lambda is written, given the name of the lambda's body. Both compilers' spellings
/// are known, because another compiler than the library's may have built the program.
std::string_view function_around(std::string_view lambda) noexcept {
  lambda = lambda.substr(0, lambda.find(" ["));  // the template arguments
  for (const std::string_view separator : {"::<lambda(", "::(anonymous class)::operator()"}) {
    if (const std::size_t end = lambda.rfind(separator); end != std::string_view::npos) {
      const std::string_view function = lambda.substr(0, end);
      return function.starts_with("auto ") ? function.substr(5) : function;
    }
  }
  return {};
}

/// As `ends_with`, but `name` must not be the end of a longer name.
bool ends_with_name(std::string_view text, std::string_view name) noexcept {
  if (!text.ends_with(name)) return false;
  text.remove_suffix(name.size());
  return text.empty() || std::string_view(" (&*").find(text.back()) != std::string_view::npos;
}

/// Returns true if `signature`, from a `source_location`, is that of `function`, from `function_around`.
bool is_signature_of(std::string_view function, std::string_view signature) noexcept {
  if (function.empty()) return false;
  // In the coroutine `n::f(int)`, g++ 12 gives `void n::f(f(int)::_ZN1n1fEi.Frame*)`.
  if (signature.ends_with(".Frame*)")) {
    signature = signature.substr(0, signature.rfind("::_Z"));
    const std::size_t end_of_scope = function.substr(0, function.find('(')).rfind("::");
    const std::string_view unqualified =
        end_of_scope == std::string_view::npos ? function : function.substr(end_of_scope + 2);
    if (ends_with_name(signature, unqualified)) return true;
  }
  // clang leaves `const` out of the function around a lambda.
  if (!function.ends_with(" const") && signature.ends_with(" const")) signature.remove_suffix(6);
  return ends_with_name(signature, function);
}

}  // namespace

// No compiler says whether a closure is a temporary. But a variable is declared before it is used, so a lambda that
// comes after the start of the call, in the same function, is one of the call's arguments.
bool PlainSite::is_among_arguments(std::source_location lambda) const noexcept {
  return std::pair(lambda.line(), lambda.column()) > std::pair(place_.line(), place_.column()) &&
         std::string_view(lambda.file_name()) == place_.file_name() &&
         is_signature_of(function_around(lambda.function_name()), place_.function_name());
}

// The program goes on, because the task may never use its captures.
void PlainSite::warn() const noexcept {
  if (line_of_latest_warning.exchange(place_.line()) == place_.line()) return;
  std::fprintf(stderr,
               "rouse: %s:%u: this task outlives the captures of its lambda, which was called before it was spawned: "
               "pass the lambda itself, without the () after it\n",
               place_.file_name(), static_cast<unsigned>(place_.line()));
}

void TaskSite::watch(TaskHeader& task) const noexcept {
  task.retain();
  watched_ = &task;
}

void TaskSite::warn_unless_awaited() noexcept {
  if (!watched_->outcome_taken) warn();
  watched_->release();
}

}  // namespace rouse::detail
