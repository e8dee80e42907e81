#include <rouse/io/file.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <utility>

#include <rouse/core/poll_fn.hpp>

#include "io/descriptor.hpp"
#include "io/file/file_call.hpp"
#include "io/file/send_file.hpp"
#include "io/file/stream.hpp"
#include "io/file/transferring.hpp"

namespace rouse {
namespace detail {
namespace {

using SharedStream = std::shared_ptr<FileStream>;

[[noreturn, gnu::cold]] void refuse_foreign_file(const OpenFile& file) {
  if (file.simulated_by() == nullptr) refuse_in_simulation("a File from outside");
  if (simulated_system() == nullptr) throw_usage_error("a simulated File was used outside its simulation");
  throw_usage_error("a simulated File was used by another host, or another run of the program, than opened it");
}

inline FileStream& usable(const SharedStream& stream) {
  const SimulatedSystem* const caller = simulated_system();
  if (!stream) throw_usage_error("this File is empty: it was moved from, or was never opened");
  if (stream->file->simulated_by() != caller) refuse_foreign_file(*stream->file);
  return *stream;
}

JobWait& made_on_first_use(std::shared_ptr<JobWait>& wait) {
  if (!wait) wait = make_pooled<JobWait>();
  return *wait;
}

/// A future of `FileStream::poll_settle`.
class Settling {
 public:
  Settling(FileStream& stream, FileStream::Needs needs) noexcept : stream_(&stream), needs_(needs) {}

  Poll<Result<void>> poll(Context& cx) { return stream_->poll_settle(cx, wait_, needs_); }
  void describe(Inspector& inspector) const { inspector.waits_for("a file, to finish an earlier call"); }

 private:
  FileStream* stream_;
  FileStream::Needs needs_;
  JobWait wait_;
};

/// A future of `FileStream::poll_read`.
class Reading {
 public:
  Reading(FileStream& stream, Buffer buffer) noexcept : stream_(&stream), buffer_(buffer) {}

  Poll<Result<std::size_t>> poll(Context& cx) { return stream_->poll_read(cx, wait_, buffer_); }
  void describe(Inspector& inspector) const { inspector.waits_for("a file, to read"); }

 private:
  FileStream* stream_;
  Buffer buffer_;
  JobWait wait_;
};

Task<Result<std::size_t>> read_at_position(SharedStream stream, Buffer buffer) {
  Reading reading(usable(stream), buffer);
  co_return co_await reading;
}

/// Does `transfer` at `offset`, or at the position if there is no offset. `Count` is `std::size_t` or `void`.
template <class Count>
Task<Result<Count>> transfer_whole(SharedStream stream, FileTransfer transfer, std::optional<std::uint64_t> offset,
                                   bool has_missed_cache = false) {
  FileStream& shared = usable(stream);
  if (!offset && !shared.file->is_seekable()) co_return Errc::not_seekable;
  if (offset) {
    if (transfer.is_write && shared.file->appends()) {
      throw_usage_error(
          "write_at() was called on a File that appends, where Linux ignores the offset: use write_all()");
    }
    transfer.offset = static_cast<off_t>(*offset);
    if (transfer.offset < 0 && !transfer.bytes.empty()) co_return std::errc::invalid_argument;
  }
  // A write at an offset needs no position, but may change the bytes that were read ahead.
  if (transfer.is_write || shared.is_writing()) {
    Settling settling(shared, {.write_error = !offset, .position = transfer.is_write});
    const Result<void> settled = co_await settling;
    if (!settled) co_return settled.error();
  }
  Transferring transferring(shared.file, transfer, has_missed_cache);
  const Result<std::size_t> count = co_await transferring;
  co_return count.transform([](std::size_t value) { return static_cast<Count>(value); });
}

/// Most reads find all their bytes in the page cache. This coroutine does those with a small frame and few calls,
/// which counts because the CPU mispredicts each return that follows a system call.
Task<Result<std::size_t>> read_at_offset(SharedStream stream, Buffer buffer, std::uint64_t offset) {
  const FileStream& shared = usable(stream);
  std::size_t done = 0;
  const bool tries_cache = offset <= INT64_MAX && !shared.is_writing();
  if (tries_cache) {
    co_await poll_fn([](Context& cx) { return cx.spend_budget() ? Poll<>(ready) : pending; });
    const long count = shared.file->read_in_place(FileTransfer::read(buffer, static_cast<off_t>(offset)));
    if (count > 0) done = static_cast<std::size_t>(count);
    if (count == 0 || done == buffer.size()) co_return done;
  }
  const FileTransfer rest = FileTransfer::read(buffer.subspan(done), 0);
  const Result<std::size_t> count =
      co_await transfer_whole<std::size_t>(std::move(stream), rest, offset + done, tries_cache && done == 0);
  co_return count.transform([done](std::size_t more) { return done + more; });
}

/// Runs `call(file_system, fd)` on the blocking pool. The call gives a value, or a negated `errno`.
template <class Value, class Call>
Task<Result<Value>> on_blocking_pool(SharedStream stream, FileStream::Needs needs, Call call) {
  Settling settling(usable(stream), needs);
  const Result<void> settled = co_await settling;
  if (!settled) co_return settled.error();
  const FileHandle& file = stream->file->handle();
  const long value = co_await spawn_file_call([&] { return call(file.system(), file.get()); });
  if (value < 0) co_return file_error(value);
  co_return Result<long>(value).transform([](long number) { return static_cast<Value>(number); });
}

Task<Result<std::uint64_t>> send_settled(SharedStream stream, std::shared_ptr<Descriptor> socket, off_t offset,
                                         std::uint64_t count) {
  Settling settling(usable(stream), {});
  const Result<void> settled = co_await settling;
  if (!settled) co_return settled.error();
  co_return co_await send_file(std::move(socket), stream->file, offset, count);
}

int open_flags(const OpenOptions& options) {
  const int changes = (options.create ? O_CREAT : 0) | (options.create_new ? O_CREAT | O_EXCL : 0) |
                      (options.truncate ? O_TRUNC : 0) | (options.append ? O_APPEND : 0);
  const int access = options.write || changes != 0 ? O_RDWR : O_RDONLY;
  return changes | access | (options.direct ? O_DIRECT : 0);
}

/// Allocates first, so that running out of memory leaves no file created, and no descriptor closed.
template <class Adopt>
Result<SharedStream> make_stream(Adopt adopt) {
  const auto file = std::make_shared<OpenFile>();
  auto stream = std::make_shared<FileStream>(file);
  if (const std::error_code error = adopt(*file)) return error;
  return stream;
}

}  // namespace
}  // namespace detail

using detail::FileSystem;
using detail::FileTransfer;

File& File::operator=(File other) noexcept {
  stream_.swap(other.stream_);
  read_wait_.swap(other.read_wait_);
  write_wait_.swap(other.write_wait_);
  return *this;
}

File::~File() = default;

Task<Result<File>> File::open(std::string path, OpenOptions options) {
  detail::refuse_kernel_path_in_simulation(path);
  if (detail::contains_nul(path)) co_return std::errc::invalid_argument;
  const int flags = detail::open_flags(options);
  auto open = [path = std::move(path), flags, permissions = options.permissions] {
    return detail::make_stream([&](detail::OpenFile& file) { return file.open(path, flags, permissions); });
  };
  // Opening a FIFO waits for a writer, and opening a serial line waits for a carrier, perhaps for ever. So the call is
  // abandonable unless it may change the file.
  const bool changes_file = (flags & (O_CREAT | O_TRUNC)) != 0;
  auto opening = detail::spawn_file_call(std::move(open), !changes_file);
  co_return with_stream(co_await opening);
}

Result<File> File::adopt(int fd) {
  detail::refuse_in_simulation("an adopted File");
  return with_stream(detail::make_stream([fd](detail::OpenFile& file) { return file.adopt(fd); }));
}

Result<File> File::with_stream(Result<std::shared_ptr<detail::FileStream>> stream) {
  if (!stream) return stream.error();
  File file;
  file.stream_ = *std::move(stream);
  return file;
}

Task<Result<std::size_t>> File::read_at(Buffer buffer, std::uint64_t offset) const {
  return detail::read_at_offset(stream_, buffer, offset);
}

Task<Result<void>> File::write_at(Bytes bytes, std::uint64_t offset) const {
  return detail::transfer_whole<void>(stream_, FileTransfer::write(bytes, 0), offset);
}

Task<Result<std::uint64_t>> File::send_to(const ByteStream& socket, std::uint64_t offset, std::uint64_t count) const {
  return detail::send_settled(stream_, socket.descriptor(), static_cast<off_t>(offset), count);
}

Task<Result<std::size_t>> File::read(Buffer buffer) const { return detail::read_at_position(stream_, buffer); }

Task<Result<void>> File::write_all(Bytes bytes) const {
  return detail::transfer_whole<void>(stream_, FileTransfer::write(bytes, FileTransfer::at_position), std::nullopt);
}

Task<Result<std::size_t>> File::write(Bytes bytes) const {
  return detail::transfer_whole<std::size_t>(stream_, FileTransfer::write(bytes, FileTransfer::at_position),
                                             std::nullopt);
}

Task<Result<std::uint64_t>> File::seek(std::int64_t offset, SeekFrom from) const {
  const int whence = std::array{SEEK_SET, SEEK_CUR, SEEK_END}.at(static_cast<std::size_t>(from));
  const auto call = [offset, whence](FileSystem& system, int fd) { return system.seek(fd, offset, whence); };
  return detail::on_blocking_pool<std::uint64_t>(stream_, {.position = true}, call);
}

Task<Result<void>> File::sync() const {
  const auto call = [](FileSystem& system, int fd) { return system.sync(fd); };
  return detail::on_blocking_pool<void>(stream_, {.write_error = true}, call);
}

Task<Result<std::uint64_t>> File::size() const {
  return detail::on_blocking_pool<std::uint64_t>(stream_, {}, [](FileSystem& system, int fd) {
    struct stat status{};
    const long result = system.status(fd, status);
    return result < 0 ? result : status.st_size;
  });
}

// Bytes that were read ahead may lie past the new end, so they are given up.
Task<Result<void>> File::truncate(std::uint64_t size) const {
  const auto call = [size](FileSystem& system, int fd) { return system.truncate(fd, static_cast<off_t>(size)); };
  return detail::on_blocking_pool<void>(stream_, {.position = true}, call);
}

Poll<Result<std::size_t>> File::poll_read(Context& cx, std::span<std::byte> buffer) {
  return detail::usable(stream_).poll_read(cx, detail::made_on_first_use(read_wait_), buffer);
}

Poll<Result<std::size_t>> File::poll_write(Context& cx, std::span<const std::byte> bytes) {
  return detail::usable(stream_).poll_write(cx, detail::made_on_first_use(write_wait_), bytes);
}

Poll<Result<void>> File::poll_flush(Context& cx) {
  return detail::usable(stream_).poll_settle(cx, detail::made_on_first_use(write_wait_), {.write_error = true});
}

int File::native_handle() const noexcept {
  return stream_ && !stream_->file->simulated_by() ? stream_->file->fd() : -1;
}

}  // namespace rouse
