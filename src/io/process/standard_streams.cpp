// The shell and other processes share the open file description of a standard stream, and with it `O_NONBLOCK`. So that
// flag is never set, and a stream avoids blocking in one of these ways:
//
// - A socket's calls have `MSG_DONTWAIT`.
// - A pipe or a terminal is opened again through /proc, which gives this stream a description of its own.
// - Anything else gets a blocking call inside `block_in_place`, once poll(2) says that the call need not wait for
//   another process. That covers files and devices, and a pipe or a terminal that this user may not open.
//
// No thread reads ahead or writes behind. Such a thread would take input that is meant for the next reader, lose output
// at exit, and reorder the writes to standard output and standard error.
#include <rouse/io/standard_streams.hpp>

#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <mutex>
#include <optional>
#include <string>

#include "io/process/system_calls.hpp"
#include "io/stream_errors.hpp"
#include "io/system_descriptor.hpp"
#include "thread/per_process.hpp"

namespace rouse {
namespace detail {
namespace {

/// The device number of the terminal behind `fd`, or nothing if `fd` is no terminal or the number is unknown.
std::optional<unsigned> terminal_of(int fd) noexcept {
  if (isatty(fd) != 1) return std::nullopt;
  if (unsigned device = 0; ioctl(fd, TIOCGDEV, &device) == 0) return device;
  // qemu-user 7.2 lacks that call. The file's own number serves too, except for aliases such as /dev/tty and /dev/ptmx.
  struct stat status{};
  if (fstat(fd, &status) < 0 || major(status.st_rdev) == TTYAUX_MAJOR) return std::nullopt;
  return static_cast<unsigned>(status.st_rdev);
}

/// Opens a pipe or a terminal again, in non-blocking mode. The result is not open if that cannot be done.
OwnedFd reopen_non_blocking(int fd, int access_mode) {
  if (isatty(fd) == 1 && !terminal_of(fd)) return OwnedFd(-1);  // The check below would be blind.
  const std::string path = "/proc/self/fd/" + std::to_string(fd);
  Result<OwnedFd> opened = own_above_standard(open(path.c_str(), access_mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  // Opening /dev/ptmx or /dev/tty again may give another terminal.
  return opened && terminal_of(opened->get()) == terminal_of(fd) ? *std::move(opened) : OwnedFd(-1);
}

}  // namespace

/// Any thread may poll a stream. The fields are set by the constructor, and never change afterwards.
class StandardStream {
 public:
  explicit StandardStream(int number) : number_(number), error_(open().error()) {}
  StandardStream(const StandardStream&) = delete;
  StandardStream& operator=(const StandardStream&) = delete;
  ~StandardStream() {
    if (descriptor_) descriptor_->close();
  }

  Poll<Result<std::size_t>> poll_read(Context& cx, Waiter& waiter, std::span<std::byte> buffer) {
    refuse_in_simulation(name());
    refuse_empty_buffer(buffer);
    return transfer(cx, waiter, [&] {
      const Raw result = descriptor_->receive(buffer).raw;
      // A terminal also gives `EAGAIN` while another read of it is under way, in any process. No event follows for the
      // input that the other read leaves, so this call must be repeated.
      return result == -EAGAIN && is_terminal_ && descriptor_->check_ready(direction()) != -EAGAIN ? -EINTR : result;
    });
  }

  Poll<Result<std::size_t>> poll_write(Context& cx, Waiter& waiter, std::span<const std::byte> bytes) {
    if (bytes.empty()) return cx.spend_budget() ? Poll<Result<std::size_t>>(std::size_t{0}) : pending;
    if (thread_context().services.simulation != nullptr) return write_from_simulation(cx, bytes);
    // A pipe that poll(2) calls writable has room for `PIPE_BUF` bytes, and perhaps for no more.
    const Bytes piece =
        mode_ == Mode::blocking_pipe ? bytes.first(std::min<std::size_t>(bytes.size(), PIPE_BUF)) : bytes;
    return transfer(cx, waiter, [&] { return descriptor_->send({&piece, 1}); });
  }

  void withdraw(Waiter& waiter) noexcept { descriptor_->readiness.withdraw(direction(), waiter); }

  const char* name() const noexcept {
    return std::array{"standard input", "standard output", "standard error"}[number_];
  }

 private:
  enum class Mode : unsigned char {
    non_blocking,
    blocking_pipe,  ///< A pipe or a terminal that could not be opened again.
    blocking_file,  ///< A file or a device.
  };

  Direction direction() const noexcept { return number_ == STDIN_FILENO ? Direction::in : Direction::out; }

  Result<void> open() {
    if (!is_standard_stream(number_)) return std::errc::bad_file_descriptor;
    Result<OwnedFd> fd = own_above_standard(fcntl(number_, F_DUPFD_CLOEXEC, standard_descriptors));
    if (!fd) return fd.error();
    const int needed = direction() == Direction::in ? O_RDONLY : O_WRONLY;
    const int granted = fcntl(fd->get(), F_GETFL) & (O_ACCMODE | O_PATH);
    if (granted != needed && granted != O_RDWR) return std::errc::bad_file_descriptor;
    struct stat status{};
    if (fstat(fd->get(), &status) < 0) return last_error();

    is_terminal_ = isatty(fd->get()) == 1;
    auto kind = Descriptor::Kind::not_a_socket;
    if (S_ISSOCK(status.st_mode)) {
      kind = SystemDescriptor::kind_of(fd->get());
    } else if (!S_ISFIFO(status.st_mode) && !is_terminal_) {
      mode_ = Mode::blocking_file;
    } else if (OwnedFd reopened = reopen_non_blocking(fd->get(), needed); reopened.is_open()) {
      fd = std::move(reopened);
    } else {
      mode_ = Mode::blocking_pipe;
    }
    // Unlike `adopt`, this constructor leaves the descriptor's flags alone.
    descriptor_ = std::make_shared<SystemDescriptor>(*std::move(fd));
    descriptor_->kind = kind;
    return {};
  }

  /// The write takes no simulated time and always succeeds, so that the real stream cannot change the run.
  Poll<Result<std::size_t>> write_from_simulation(Context& cx, std::span<const std::byte> bytes) const {
    if (!cx.spend_budget()) return pending;
    std::FILE* file = number_ == STDOUT_FILENO ? stdout : stderr;
    if (!error_ && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size()) std::fflush(file);
    return bytes.size();
  }

  template <class Call>
  Poll<Result<std::size_t>> transfer(Context& cx, Waiter& waiter, Call call) {
    if (error_) return cx.spend_budget() ? Poll<Result<std::size_t>>(error_) : pending;
    if (mode_ == Mode::non_blocking) return descriptor_->attempt(direction(), waiter, cx, call);
    // poll(2) always calls a file ready, so a descriptor that epoll refuses never has to enter the epoll set. A call
    // inside `attempt` may block here, because only `close` would wait for it, and that comes after the last call.
    return descriptor_->attempt(direction(), waiter, cx, [&] {
      const Raw readiness = descriptor_->check_ready(direction());
      return readiness < 0 ? readiness : block_in_place_or_here([&] { return call_blocking(call); });
    });
  }

  /// Two streams may have found the same pipe ready, and the second call would then block. So all the streams of one
  /// direction take turns, and ask again when it is their turn.
  template <class Call>
  Raw call_blocking(Call call) const noexcept {
    if (mode_ == Mode::blocking_file) return call();
    const std::lock_guard guard(turns_[static_cast<std::size_t>(direction())]);
    const Raw readiness = descriptor_->check_ready(direction());
    return readiness < 0 ? readiness : call();
  }

  using Turns = std::array<std::mutex, 2>;

  const int number_;
  Turns& turns_ = per_process<Turns>([] { return Turns(); });
  Mode mode_ = Mode::non_blocking;
  bool is_terminal_ = false;
  std::shared_ptr<SystemDescriptor> descriptor_;
  const std::error_code error_;  ///< Why `descriptor_` is null. This field is last, because `open` sets the others.
};

StandardAccess::StandardAccess(int fd) {
  if (fd == STDIN_FILENO) refuse_in_simulation("standard input");
  stream_ = std::make_shared<StandardStream>(fd);
}

StandardAccess& StandardAccess::operator=(StandardAccess&& other) noexcept {
  stop();
  other.stop();
  stream_ = std::move(other.stream_);
  return *this;
}

Poll<Result<std::size_t>> StandardAccess::poll_read(Context& cx, std::span<std::byte> buffer) {
  return stream()->poll_read(cx, waiter_, buffer);
}

Poll<Result<std::size_t>> StandardAccess::poll_write(Context& cx, std::span<const std::byte> bytes) {
  return stream()->poll_write(cx, waiter_, bytes);
}

void StandardAccess::describe(Inspector& inspector) const { inspector.waits_for(stream()->name()); }

const std::shared_ptr<StandardStream>& StandardAccess::stream() const {
  if (!stream_) throw_usage_error("this standard stream is empty: it was moved from");
  return stream_;
}

void StandardAccess::stop() noexcept {
  if (waiter_.is_waiting) stream_->withdraw(waiter_);
}

}  // namespace detail

StandardInput standard_input() { return StandardInput(STDIN_FILENO); }

StandardOutput standard_output() { return StandardOutput(STDOUT_FILENO); }

StandardOutput standard_error() { return StandardOutput(STDERR_FILENO); }

}  // namespace rouse
