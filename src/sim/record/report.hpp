// The parts of the text that explains a failed run.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <rouse/sim/timeline.hpp>

namespace rouse::detail {

/// Formats `time` as in "1.250000000 s".
std::string seconds_text(Timeline::Time time);

/// A shell command that runs this process's command line with `ROUSE_SEED`.
std::string replay_command(std::uint64_t seed);
/// Quotes each word of `words` for a shell. A null byte ends each word, as in /proc/self/cmdline.
std::string shell_command(std::string_view words);

/// The latest events of each kind, as few as a person would read in the message of an exception.
Timeline excerpt_of(const Timeline& timeline);

/// True if the environment has `ROUSE_TIMELINE=PATH`.
bool wants_timeline_saved() noexcept;
/// Writes PATH.txt and PATH.json. The files of a failed run are not overwritten by this process: later runs go to
/// PATH-2, and so on. Returns a sentence that names the files, or that says what went wrong.
std::string save_timeline(const Timeline& timeline, bool has_failed);

}  // namespace rouse::detail
