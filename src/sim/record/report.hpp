// The parts of the text that explains a failed run.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <rouse/sim/timeline.hpp>

namespace rouse::detail {

/// Formats `time` as in "1.250000000 s".
std::string seconds_text(Timeline::Time time);
/// `text` as one line of valid UTF-8, with the escapes of JSON.
std::string escaped(std::string_view text);

/// A shell command that runs this process's command line with `ROUSE_SEED`.
std::string replay_command(std::uint64_t seed);
/// Quotes each word of `words` for a shell. A null byte ends each word, as in /proc/self/cmdline.
std::string shell_command(std::string_view words);

/// The latest events of each kind, as few as a person would read in the message of an exception.
Timeline excerpt_of(const Timeline& timeline);

/// The value of `ROUSE_TIMELINE`, which is empty if the variable is not set.
std::string_view timeline_path() noexcept;
/// Writes `path`.txt and `path`.json. Returns a sentence that says so, or that says what went wrong.
std::string save_timeline(const Timeline& timeline, std::string_view path);

}  // namespace rouse::detail
