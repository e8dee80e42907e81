// What a child process is started with. The types are shaped so that a whole call can be written inside a `co_await`
// expression. There g++ 12 rejects an `initializer_list`, and destroys the members of a temporary aggregate twice. So
// the lists have variadic constructors, and the options are views, which have no destructors.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rouse/detail/core/lifetime.hpp>

namespace rouse {

/// A program and its arguments, as in `{"sort", "-r", path}`. No shell sees them, so each word reaches the program
/// unchanged. A program's name without a slash is looked up on this process's `PATH`.
class Command {
 public:
  template <class... Words>
    requires(std::constructible_from<std::string, Words> && ...)
  Command(Words&&... words) {
    words_.reserve(sizeof...(words));
    (words_.emplace_back(std::forward<Words>(words)), ...);
  }
  Command(std::vector<std::string> words) noexcept : words_(std::move(words)) {}

  /// The program, and then its arguments.
  const std::vector<std::string>& words() const noexcept { return words_; }

 private:
  std::vector<std::string> words_;
};

/// Changes to a child's environment, as in `{"LANG=C", "DEBUG"}`. `NAME=value` sets a variable, and a bare `NAME`
/// removes one. The last change to a name wins. This is a view, so the strings must outlive the call that is given it.
class Environment {
 public:
  /// A list in braces may have this many changes. A vector may have any number.
  static constexpr std::size_t most_listed = 16;

  template <std::convertible_to<std::string_view>... Changes>
  Environment(Changes&&... changes) : listed_{std::string_view(changes)...}, listed_count_(sizeof...(changes)) {
    static_assert(sizeof...(changes) <= most_listed, "pass this many variables in a std::vector<std::string>");
  }
  Environment(const std::vector<std::string>& changes ROUSE_LIFETIMEBOUND) noexcept : from_vector_(changes) {}

  /// Copies the changes.
  std::vector<std::string> to_vector() const;

 private:
  std::array<std::string_view, most_listed> listed_;
  std::size_t listed_count_ = 0;
  std::span<const std::string> from_vector_;
};

/// A view of a string or of a `std::filesystem::path`, which must outlive the call that is given the view.
class PathView {
 public:
  PathView() noexcept = default;
  template <std::convertible_to<std::string_view> Text>
    requires(!std::same_as<Text, std::string>)
  PathView(const Text& text) : text_(text) {}
  template <std::same_as<std::string> Text>
  PathView(const Text& text ROUSE_LIFETIMEBOUND) : text_(text) {}
  // A template spares every user the compile time of <filesystem>.
  template <class Path>
    requires std::same_as<decltype(std::declval<const Path&>().native()), const std::string&>
  PathView(const Path& path ROUSE_LIFETIMEBOUND) : text_(path.native()) {}

  /// The path's text.
  operator std::string_view() const noexcept { return text_; }

 private:
  std::string_view text_;
};

/// What one of a child's standard streams is connected to.
enum class Stdio : unsigned char {
  inherit,  ///< The same stream of this process, or `/dev/null` if that stream is closed.
  pipe,     ///< A new pipe, whose other end is in the `Process`.
  null,     ///< `/dev/null`.
};

/// The options of `Process::spawn`. The strings are views, which must outlive that call.
struct ProcessOptions {
  Stdio in = Stdio::inherit;
  Stdio out = Stdio::inherit;
  Stdio err = Stdio::inherit;
  /// The child's working directory, from which a relative path to the program is resolved too. If this is empty, the
  /// child has this process's directory.
  PathView directory = {};
  Environment environment = {};
  bool clear_environment = false;  ///< Applies `environment` to an empty environment, instead of to this process's.
};

/// The options of `run_process`. The strings are views, which `run_process` copies before it returns its future.
struct RunOptions {
  std::string_view input = {};  ///< What the child reads from its standard input.
  PathView directory = {};      ///< As in `ProcessOptions`.
  Environment environment = {};
  bool clear_environment = false;  ///< As in `ProcessOptions`.
  /// The most bytes that are kept of standard output and standard error together.
  std::size_t output_limit = std::size_t{256} * 1024 * 1024;
};

}  // namespace rouse
