#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include <rouse/flow/shield.hpp>
#include <rouse/io/process.hpp>

#include "io/descriptor.hpp"
#include "io/reactor.hpp"

namespace rouse {
namespace detail {
namespace {

/// A future that writes a child's input while it reads both outputs, until the outputs and the child have ended. It
/// does not wait for the input to be taken, since a process that the child has started may hold that pipe for ever.
class Exchange {
 public:
  Exchange(Process& process, Bytes input, std::size_t output_limit)
      : process_(process), unwritten_(input), room_(output_limit), exit_(process.wait()) {}

  Poll<Result<ProcessOutput>> poll(Context& cx) {
    // The pipes take turns, so that a busy pipe cannot use up the budget of the others.
    for (bool has_progressed = true; has_progressed && !error_;) {
      const std::array progress{write(cx), read(cx, process_.out(), output_.out),
                                read(cx, process_.err(), output_.err)};
      has_progressed = std::ranges::count(progress, true) > 0;
    }
    if (error_) return Result<ProcessOutput>(error_);
    if (is_open(process_.out()) || is_open(process_.err())) return pending;
    Poll<Result<ExitStatus>> exited = exit_.poll(cx);
    if (exited.is_pending()) return pending;
    return exited.take().transform([&](ExitStatus status) {
      output_.status = status;
      return std::move(output_);
    });
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a child process, and the end of its output"); }

 private:
  /// The capacity of a pipe, so that one read empties it.
  static constexpr std::size_t chunk_size = std::size_t{64} * 1024;

  static bool is_open(const ByteStream& pipe) noexcept { return pipe.native_handle() >= 0; }

  // The next two functions make one call on a pipe, and close the pipe at its end. They return false if the pipe has to
  // wait or is closed.

  bool write(Context& cx) {
    ChildInput& pipe = process_.in();
    if (!is_open(pipe)) return false;
    Poll<Result<std::size_t>> answer = pipe.poll_write(cx, unwritten_);
    if (answer.is_pending()) return false;
    const Result<std::size_t> count = answer.take();
    // A child may close its input without reading all of it, as `head` does.
    if (!count && count.error() != std::errc::broken_pipe) {
      error_ = count.error();
      return false;
    }
    unwritten_ = unwritten_.subspan(count.value_or(unwritten_.size()));
    if (unwritten_.empty()) pipe.close();
    return true;
  }

  bool read(Context& cx, ByteStream& pipe, std::string& kept) {
    if (!is_open(pipe)) return false;
    Poll<Result<std::size_t>> answer = pipe.poll_read(cx, Buffer(chunk_));
    if (answer.is_pending()) return false;
    const Result<std::size_t> count = answer.take();
    if (!count || *count > room_) {
      error_ = count ? Errc::too_much_output : count.error();
      return false;
    }
    room_ -= *count;
    kept.append(chunk_.data(), *count);
    if (*count == 0) pipe.close();
    return true;
  }

  Process& process_;
  std::span<const std::byte> unwritten_;
  std::size_t room_;  ///< How many more bytes of output may be kept.
  Task<Result<ExitStatus>> exit_;
  std::vector<char> chunk_ = std::vector<char>(chunk_size);
  ProcessOutput output_;
  std::error_code error_;
};

/// Does the work of `~Process`, in the same order, without blocking.
Task<> kill_and_reap(Process& process) {
  static_cast<void>(process.kill());
  process.in().close();
  process.out().close();
  process.err().close();
  static_cast<void>(co_await process.wait());
}

/// The parameters own what the views in the user's `RunOptions` referred to.
Task<Result<ProcessOutput>> run_to_end(Command command, std::string input, std::string directory,
                                       std::vector<std::string> environment, bool clear_environment,
                                       std::size_t output_limit) {
  refuse_in_simulation("a child process");
  // A child that cannot be waited for must not be started.
  if (const auto reactor = Reactor::current(); !reactor) co_return reactor.error();
  Result<Process> process = Process::spawn(command, {.in = Stdio::pipe,
                                                     .out = Stdio::pipe,
                                                     .err = Stdio::pipe,
                                                     .directory = directory,
                                                     .environment = environment,
                                                     .clear_environment = clear_environment});
  if (!process) co_return process.error();
  auto running = finally(Exchange(*process, input, output_limit), kill_and_reap(*process));
  co_return co_await running;
}

}  // namespace
}  // namespace detail

Task<Result<ProcessOutput>> run_process(Command command, const RunOptions& options) {
  return detail::run_to_end(std::move(command), std::string(options.input), std::string(options.directory),
                            options.environment.to_vector(), options.clear_environment, options.output_limit);
}

}  // namespace rouse
