#pragma once

#include <exception>
#include <stdexcept>
#include <system_error>
#include <type_traits>

#include <rouse/detail/core/errors.hpp>

namespace rouse {

/// rouse's own error codes. The numbers are stable.
enum class Errc {
  elapsed = 1,       ///< A deadline passed. Also equals `std::errc::timed_out`.
  closed,            ///< The other side is gone.
  full,              ///< There is no room just now.
  empty,             ///< There is nothing to take just now.
  end_of_stream,     ///< The stream ended before the bytes that were asked for.
  too_many_tasks,    ///< The runtime is at its `max_tasks`.
  lagged,            ///< A broadcast receiver was too slow, and has missed messages.
  too_long,          ///< A line or a message is over its limit.
  runtime_gone,      ///< A descriptor has outlived the runtime that it was registered with.
  not_pollable,      ///< epoll cannot wait for this descriptor.
  no_port,           ///< An address lacks `:PORT`.
  bad_port,          ///< An address's port is not a number from 0 to 65535.
  bad_host,          ///< An address's host is neither an IP address nor a name.
  bare_ipv6,         ///< An IPv6 address lacks its brackets.
  not_numeric,       ///< An address has a name where only an IP address will do.
  already_watched,   ///< Another object waits for this descriptor. Also equals `std::errc::file_exists`.
  too_many_watches,  ///< The user is at `fs.epoll.max_user_watches`. Also equals `std::errc::no_space_on_device`.
  not_seekable,      ///< A `File` is a pipe or a terminal, which has no offsets. Also equals `std::errc::invalid_seek`.
  no_such_program,   ///< A command's program is missing. Also equals `std::errc::no_such_file_or_directory`.
  no_such_directory,   ///< The working directory for a child process is missing.
  empty_command,       ///< A command names no program. Also equals `std::errc::invalid_argument`.
  nul_in_command,      ///< A string for a child process contains a NUL. Also equals `std::errc::invalid_argument`.
  unnamed_variable,    ///< An environment variable has no name. Also equals `std::errc::invalid_argument`.
  too_much_output,     ///< A child process wrote more than its `output_limit`.
  reaped_elsewhere,    ///< A child's exit status is lost. Also equals `std::errc::no_child_process`.
  not_listening,       ///< A socket that was to be adopted as a listener does not listen.
  delimiter_in_frame,  ///< A frame that was to be written contains its codec's delimiter.
};

/// The category of `Errc`, whose name is "rouse".
const std::error_category& error_category() noexcept;

/// Lets an `Errc` convert to a `std::error_code`, and be compared with one.
inline std::error_code make_error_code(Errc code) noexcept { return {static_cast<int>(code), error_category()}; }

/// Thrown to whoever awaits a task that was cancelled.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override;
};

/// Thrown when rouse is called in a way that cannot work. The message says what to do instead.
class UsageError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace rouse

template <>
struct std::is_error_code_enum<rouse::Errc> : std::true_type {};
