#include <rouse/core/errors.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "core/never_destroyed.hpp"

namespace rouse {
namespace {

class Category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "rouse"; }

  std::string message(int code) const override {
    switch (static_cast<Errc>(code)) {
      case Errc::elapsed:
        return "the deadline has elapsed";
      case Errc::closed:
        return "closed";
      case Errc::full:
        return "full";
      case Errc::empty:
        return "empty";
      case Errc::end_of_stream:
        return "unexpected end of stream";
      case Errc::too_many_tasks:
        return "too many tasks queued";
      case Errc::lagged:
        return "the receiver has missed messages";
      case Errc::too_long:
        return "the line or message is longer than its limit";
      case Errc::runtime_gone:
        return "the runtime that this socket, pipe or child process had joined is gone";
      case Errc::not_pollable:
        return "epoll cannot wait for this descriptor: use rouse::File for a regular file";
      case Errc::no_port:
        return "the address has no port: write HOST:PORT";
      case Errc::bad_port:
        return "the address's port is not a number from 0 to 65535";
      case Errc::bad_host:
        return "the address's host is neither a valid IP address nor a name";
      case Errc::bare_ipv6:
        return "an IPv6 address needs brackets, as in [::1]:80";
      case Errc::not_numeric:
        return "the address's host must be an IP address here: use rouse::resolve() for a name";
      case Errc::already_watched:
        return "another AsyncFd or socket already watches this descriptor: share that one, on which any number of "
               "tasks may wait";
      case Errc::too_many_watches:
        return "epoll may watch no more descriptors for this user: raise fs.epoll.max_user_watches";
      case Errc::not_seekable:
        return "a pipe or a terminal has no offsets: use rouse::AsyncFd on its native_handle()";
      case Errc::no_such_program:
        return "no such program: the file does not exist, or its interpreter does not, or it is not on the PATH";
      case Errc::no_such_directory:
        return "the working directory for the child process does not exist, or is not a directory";
      case Errc::empty_command:
        return "the command is empty: its first word must name a program";
      case Errc::nul_in_command:
        return "an argument, an environment variable or the directory of the command contains a NUL byte";
      case Errc::unnamed_variable:
        return "an environment variable has no name: write NAME=value";
      case Errc::too_much_output:
        return "the child process wrote more than its output_limit";
      case Errc::reaped_elsewhere:
        return "the child process has ended, but its exit status is lost: this program ignores SIGCHLD, or has reaped "
               "the child with a wait() of its own";
      case Errc::not_listening:
        return "the socket does not listen: call listen(2) first, or adopt a connection as a stream";
      case Errc::delimiter_in_frame:
        return "the frame contains the delimiter, or ends in a way that forms one with it";
    }
    return "unknown rouse error " + std::to_string(code);
  }

  std::error_condition default_error_condition(int code) const noexcept override {
    switch (static_cast<Errc>(code)) {
      case Errc::elapsed:
        return std::errc::timed_out;
      case Errc::already_watched:
        return std::errc::file_exists;
      case Errc::too_many_watches:
        return std::errc::no_space_on_device;
      case Errc::not_seekable:
        return std::errc::invalid_seek;
      case Errc::no_such_program:
        return std::errc::no_such_file_or_directory;
      case Errc::empty_command:
      case Errc::nul_in_command:
      case Errc::unnamed_variable:
        return std::errc::invalid_argument;
      case Errc::reaped_elsewhere:
        return std::errc::no_child_process;
      default:
        return {code, *this};
    }
  }
};

constinit detail::NeverDestroyed<Category> own_category;

}  // namespace

const std::error_category& error_category() noexcept { return own_category.value; }

const char* Cancelled::what() const noexcept { return "the task was cancelled"; }

namespace detail {

void throw_usage_error(const char* message) { throw UsageError(message); }

void throw_system_error(std::error_code code) { throw std::system_error(code); }

void fatal(const char* message) noexcept {
  std::fprintf(stderr, "rouse: %s\n", message);
  std::abort();
}

}  // namespace detail
}  // namespace rouse
