// Checks what clients have seen of one key, which they read, and to which they append words that all differ.
//
// With such words, the key's final value shows in which order the appends took effect, and each read shows after which
// append it did. So there is only one order to try, and the check is exact without a search. Jepsen's Elle does the
// same.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace raft {

/// One operation of a client. `start` and `end` are from a counter that all clients share.
struct Call {
  static constexpr std::size_t unknown = std::numeric_limits<std::size_t>::max();

  bool is_append = false;
  std::string text;  ///< The word that was appended, with a space after it, or the value that was read.
  std::size_t start = 0;
  std::size_t end = unknown;  ///< An append without an answer may take effect at any later time, or never.

  std::string describe() const { return (is_append ? "the append of '" : "the read of '") + text + "'"; }
};

/// Says why the calls are not linearizable, if they are not. `final_value` was read after the last known `end`.
inline std::optional<std::string> find_violation(std::vector<Call> calls, const std::string& final_value) {
  // A call's place in the order is twice the size of the value after the call, and a read comes after its append.
  std::map<std::string, std::size_t> place_of_word;
  std::size_t size = 0;
  std::istringstream words(final_value);
  for (std::string word; std::getline(words, word, ' ');) {
    size += word.size() + 1;
    if (!place_of_word.emplace(word + ' ', 2 * size).second) return "'" + word + "' was appended twice";
  }

  // Reads of one value share a place, and keep the order in which they began.
  std::ranges::sort(calls, {}, &Call::start);
  std::multimap<std::size_t, const Call*> order;
  for (const Call& call : calls) {
    if (!call.is_append) {
      if (!final_value.starts_with(call.text) || !(call.text.empty() || call.text.ends_with(' ')))
        return call.describe() + " is no earlier state of '" + final_value + "'";
      order.emplace(2 * call.text.size() + 1, &call);
    } else if (const auto word = place_of_word.extract(call.text)) {
      order.emplace(word.mapped(), &call);
    } else if (call.end != Call::unknown) {
      return call.describe() + " was acknowledged, and is lost";
    }
  }
  if (!place_of_word.empty()) return "nobody appended '" + place_of_word.begin()->first + "'";

  const Call* latest = nullptr;  // Of the calls so far, this one began last.
  for (const auto& [place, call] : order) {
    if (latest && call->end < latest->start)
      return latest->describe() + " began after " + call->describe() + " had ended, but took effect before it";
    if (!latest || call->start > latest->start) latest = call;
  }
  return std::nullopt;
}

}  // namespace raft
