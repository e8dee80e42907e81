// The value of the Date field, as RFC 9110 §5.6.7 defines it.
#pragma once

#include <array>
#include <chrono>
#include <cstdio>
#include <string>
#include <string_view>

namespace http {

/// Returns text such as `Sun, 06 Nov 1994 08:49:37 GMT`. `strftime` would take the names of days and months from the
/// locale.
inline std::string format_date(std::chrono::sys_seconds time) {
  constexpr std::array weekdays = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
  constexpr std::array months = {"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  const std::chrono::sys_days day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const auto seconds = static_cast<int>((time - day).count());
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%s, %02u %s %04d %02d:%02d:%02d GMT",
                weekdays.at(std::chrono::weekday(day).c_encoding()), unsigned{date.day()},
                months.at(unsigned{date.month()} - 1), int{date.year()}, seconds / 3600, seconds / 60 % 60,
                seconds % 60);
  return text.data();
}

/// Each thread formats the date once a second, so workers share nothing. The text belongs to the thread, so copy it
/// before the next `co_await`.
inline std::string_view current_date() {
  thread_local std::chrono::sys_seconds formatted_at = std::chrono::sys_seconds::min();
  thread_local std::string text;
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (now != formatted_at) {
    text = format_date(now);
    formatted_at = now;
  }
  return text;
}

}  // namespace http
