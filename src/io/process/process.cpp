#include <rouse/io/process.hpp>

#include <array>
#include <csignal>
#include <utility>

#include "io/process/child.hpp"

namespace rouse {
namespace detail {
namespace {

/// Opens the descriptor that becomes the child's `fd`. The result is not open if the child inherits the stream. For a
/// pipe, this function puts the other end in `ours`.
template <class Stream>
Result<OwnedFd> open_child_stream(int fd, Stdio choice, std::optional<Stream>& ours) {
  if (choice == Stdio::inherit && is_standard_stream(fd)) return OwnedFd(-1);
  if (choice != Stdio::pipe) return own_above_standard(open("/dev/null", O_RDWR | O_CLOEXEC));

  // Each end has its own flags, so the child's end stays blocking when `adopt` makes ours non-blocking.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) < 0) return last_error();
  if (fd != STDIN_FILENO) std::swap(ends[0], ends[1]);
  Result<OwnedFd> childs_end = own_above_standard(ends[0]);
  const auto adopted = own_above_standard(ends[1]).and_then(SystemDescriptor::adopt);
  if (!adopted) return adopted.error();
  ours.emplace(*adopted);
  return childs_end;
}

template <class Stream>
Stream& existing_pipe(std::optional<Stream>& pipe) {
  if (!pipe) throw_usage_error("this stream of the Process is not a pipe: give Stdio::pipe for it to Process::spawn()");
  return *pipe;
}

}  // namespace
}  // namespace detail

Result<Process> Process::spawn(const Command& command, const ProcessOptions& options) {
  detail::refuse_in_simulation("a child process");
  Process process;
  Result<detail::OwnedFd> in = detail::open_child_stream(STDIN_FILENO, options.in, process.in_);
  if (!in) return in.error();
  Result<detail::OwnedFd> out = detail::open_child_stream(STDOUT_FILENO, options.out, process.out_);
  if (!out) return out.error();
  Result<detail::OwnedFd> err = detail::open_child_stream(STDERR_FILENO, options.err, process.err_);
  if (!err) return err.error();

  process.child_ = std::make_shared<detail::Child>();
  const detail::ChildStreams streams{*std::move(in), *std::move(out), *std::move(err)};
  if (const Result<void> started = process.child_->start(command, options, streams); !started) return started.error();
  return process;
}

Process& Process::operator=(Process&& other) noexcept {
  Process old(std::move(other));
  child_.swap(old.child_);
  in_.swap(old.in_);
  out_.swap(old.out_);
  err_.swap(old.err_);
  return *this;
}

// The signal goes first, or else the child could take the closing of its input for the end of complete input. The pipes
// are closed before the wait, for the sake of a child that cannot be killed.
Process::~Process() {
  if (!child_ || !child_->kill_unless_ended()) return;
  in_.reset();
  out_.reset();
  err_.reset();
  child_->reap_in_place();
}

ChildInput& Process::in() { return detail::existing_pipe(in_); }

ByteStream& Process::out() { return detail::existing_pipe(out_); }

ByteStream& Process::err() { return detail::existing_pipe(err_); }

Task<Result<ExitStatus>> Process::wait() const { return detail::Child::wait(child()); }

Result<void> Process::kill() const { return kill(SIGKILL); }

Result<void> Process::kill(int signal) const {
  detail::refuse_in_simulation("a child process");
  return child()->kill(signal);
}

int Process::id() const { return child()->id(); }

const std::shared_ptr<detail::Child>& Process::child() const {
  if (!child_) detail::throw_usage_error("this Process is empty: it was moved from, or was never spawned");
  return child_;
}

}  // namespace rouse
