#pragma once

#include <memory>
#include <optional>
#include <string>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/io/byte_stream.hpp>
#include <rouse/io/command.hpp>

namespace rouse {
namespace detail {
class Child;
}

/// How a child process ended.
class ExitStatus {
 public:
  /// The status of a child that exited with 0.
  ExitStatus() noexcept = default;

  /// The exit code, or nothing if a signal ended the child.
  std::optional<int> code() const noexcept { return is_signal_ ? std::nullopt : std::optional(number_); }
  /// The signal that ended the child, or nothing if the child exited.
  std::optional<int> signal() const noexcept { return is_signal_ ? std::optional(number_) : std::nullopt; }
  /// True if the child exited with 0.
  bool success() const noexcept { return code() == 0; }

  bool operator==(const ExitStatus&) const = default;

 private:
  friend detail::Child;

  ExitStatus(int number, bool is_signal) noexcept : number_(number), is_signal_(is_signal) {}

  int number_ = 0;
  bool is_signal_ = false;
};

/// The pipe to a child's standard input. A pipe cannot be half-closed, so shutting this stream down closes it.
class ChildInput : public ByteStream {
 public:
  using ByteStream::ByteStream;

  /// Closes the pipe. The child reads what was written, and then the end of its input.
  ///
  /// Errors: none.
  Result<void> shutdown_write() const {
    close();
    return {};
  }
  Poll<Result<void>> poll_shutdown(Context&) const { return shutdown_write(); }
};

/// Owns a child process. Any number of tasks and threads may call `wait` and `kill` at once.
///
/// Destroying a `Process`, or assigning to it, kills a child that is still running and reaps it, so no child is left
/// behind and none stays a zombie. That call blocks, as in `block_in_place`, until the child has ended. To wait without
/// blocking, call `kill` and await `wait` first.
class Process {
 public:
  /// Starts the command, and returns once the child runs its program. Any thread may call this, outside a runtime too.
  /// The child inherits no descriptor except its three standard streams, and no blocked or ignored signal. It may run
  /// on all of this process's CPUs, even if the calling thread is pinned.
  ///
  /// Errors: `Errc::no_such_program` and `Errc::no_such_directory` for what is missing, `Errc::empty_command`,
  /// `nul_in_command` and `unnamed_variable` for bad arguments, and the system's, such as
  /// `std::errc::permission_denied`. Throws `UsageError` in a simulation.
  static Result<Process> spawn(const Command& command, const ProcessOptions& options = {});

  /// Makes a `Process` without a child, to be assigned to later.
  Process() noexcept = default;
  Process(Process&&) noexcept = default;
  Process& operator=(Process&& other) noexcept;
  ~Process();

  /// The pipe to the child's standard input. A pipe may be moved out, and then outlive the `Process`.
  ///
  /// Errors: throws `UsageError` unless the option `in` was `Stdio::pipe`.
  ChildInput& in();
  /// The pipe from the child's standard output.
  ///
  /// Errors: throws `UsageError` unless the option `out` was `Stdio::pipe`.
  ByteStream& out();
  /// The pipe from the child's standard error.
  ///
  /// Errors: throws `UsageError` unless the option `err` was `Stdio::pipe`.
  ByteStream& err();

  /// Waits until the child has ended, and reaps it. Later calls give the same result. The pipes stay open, so a child
  /// that waits for the end of its input, or for room for its output, does not end.
  ///
  /// Errors: `Errc::reaped_elsewhere` if this program ignores `SIGCHLD`, or has reaped the child itself. The wait needs
  /// a runtime, as a `ByteStream` does, and has the same errors without one.
  ///
  /// Cancel safety: a cancelled call has no effect, and the child keeps running.
  Task<Result<ExitStatus>> wait() const;

  /// Sends `SIGKILL` to the child. If the child has ended, this succeeds and does nothing. The signal never reaches
  /// another process that has been given the child's id.
  ///
  /// Errors: the system's, such as `std::errc::operation_not_permitted` if the child has become another user's.
  Result<void> kill() const;
  /// `kill` with another signal, such as `SIGTERM`.
  ///
  /// Errors: as above, and `std::errc::invalid_argument` if there is no such signal.
  Result<void> kill(int signal) const;

  /// The child's process id. Once the child has been reaped, another process may have that id.
  int id() const;

 private:
  const std::shared_ptr<detail::Child>& child() const;

  std::shared_ptr<detail::Child> child_;
  std::optional<ChildInput> in_;
  std::optional<ByteStream> out_;
  std::optional<ByteStream> err_;
};

/// What `run_process` gives.
struct ProcessOutput {
  ExitStatus status;
  std::string out;  ///< All that the child wrote to its standard output.
  std::string err;  ///< All that the child wrote to its standard error.
};

/// Runs the command, which starts at the first poll. The future writes the input while it reads both outputs, and is
/// ready when the child has ended and both outputs have ended too. An exit code other than 0 is no error, and neither
/// is input that the child leaves unread.
///
/// Errors: `Errc::too_much_output` for output beyond `output_limit`, which kills the child, and those of
/// `Process::spawn` and `Process::wait`.
///
/// Cancel safety: the drain kills the child with `SIGKILL` and reaps it, and the output is lost. Processes that the
/// child has started are neither killed nor waited for.
///
/// Needs draining: yes, once it has started the child.
Task<Result<ProcessOutput>> run_process(Command command, const RunOptions& options = {});

}  // namespace rouse
