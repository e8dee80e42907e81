#include "sim/record/report.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ranges>
#include <system_error>

#include "observe/text.hpp"
#include "thread/kernel_files.hpp"

namespace rouse::detail {
namespace {

/// How many faults, annotations and messages an excerpt has, in the order of `Timeline::Event::Kind`.
constexpr std::array<std::uint64_t, 3> events_in_excerpt{25, 15, 10};

std::string shell_word(std::string_view word, bool is_program) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@=";
  const bool looks_like_assignment = is_program && word.find('=') != std::string_view::npos;
  if (!word.empty() && word.find_first_not_of(plain) == std::string_view::npos && !looks_like_assignment)
    return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) {
    if (const auto byte = static_cast<unsigned char>(letter); (byte < ' ' && letter != '\n') || byte == 0x7f) {
      // A terminal would act on a control character that is pasted, and dash has no $'...'. A newline stays as it is,
      // since the shell would drop it from printf's output.
      std::array<char, 32> escape{};
      std::snprintf(escape.data(), escape.size(), R"sh('"$(printf '\%03o')"')sh", unsigned{byte});
      quoted += escape.data();
    } else {
      quoted += letter == '\'' ? std::string_view("'\\''") : std::string_view(&letter, 1);
    }
  }
  return quoted + '\'';
}

std::string_view timeline_path() noexcept {
  const char* path = std::getenv("ROUSE_TIMELINE");  // NOLINT(concurrency-mt-unsafe)
  return path ? path : "";
}

/// Returns 0, or the value of `errno`.
int write_whole_file(const std::string& path, std::string_view text) noexcept {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return errno;
  const int error = std::fwrite(text.data(), 1, text.size(), file) == text.size() ? 0 : errno;
  return std::fclose(file) == 0 ? error : errno;
}

}  // namespace

std::string seconds_text(Timeline::Time time) {
  const auto [whole, fraction] = std::lldiv(time.count(), std::nano::den);
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "%lld.%09lld s", whole, fraction);
  return text.data();
}

std::string shell_command(std::string_view words) {
  std::string command;
  while (!words.empty()) {
    const bool is_program = command.empty();
    command.append(is_program ? "" : " ").append(shell_word(take_field(words, '\0'), is_program));
  }
  return command;
}

std::string replay_command(std::uint64_t seed) {
  return "ROUSE_SEED=" + std::to_string(seed) + ' ' + shell_command(read_kernel_file("/proc/self/cmdline"));
}

Timeline excerpt_of(const Timeline& timeline) {
  Timeline excerpt{
      timeline.hosts, {}, timeline.dropped_faults, timeline.dropped_annotations, timeline.dropped_messages};
  const std::array dropped{&excerpt.dropped_faults, &excerpt.dropped_annotations, &excerpt.dropped_messages};
  std::array room = events_in_excerpt;
  for (const Timeline::Event& event : timeline.events | std::views::reverse) {
    if (const auto kind = static_cast<std::size_t>(event.kind); room[kind] == 0) {
      ++*dropped[kind];
    } else {
      --room[kind];
      excerpt.events.push_back(event);
    }
  }
  std::ranges::reverse(excerpt.events);
  return excerpt;
}

bool wants_timeline_saved() noexcept { return !timeline_path().empty(); }

std::string save_timeline(const Timeline& timeline, bool has_failed) {
  static constinit std::atomic<std::uint64_t> failures = 0;
  const std::uint64_t earlier = failures.fetch_add(has_failed ? 1 : 0);
  const std::string path = std::string(timeline_path()) + (earlier == 0 ? "" : '-' + std::to_string(earlier + 1));
  const std::string text_path = path + ".txt";
  const std::string trace_path = path + ".json";
  for (const auto& [file, text] : {std::pair(text_path, to_string(timeline)), {trace_path, to_json(timeline)}}) {
    if (const int error = write_whole_file(file, text); error != 0)
      return "ROUSE_TIMELINE: cannot write " + one_line(file) + ": " + std::generic_category().message(error) + '.';
  }
  return "The timeline is in " + one_line(text_path) + ", and as a trace in " + one_line(trace_path) + '.';
}

}  // namespace rouse::detail
