#include "io/file/stream.hpp"

#include <algorithm>
#include <exception>
#include <system_error>
#include <utility>

#include <rouse/detail/thread/block_until.hpp>
#include <rouse/detail/thread/report_here.hpp>

#include "io/stream_errors.hpp"

namespace rouse::detail {

FileStream::~FileStream() {
  if (read_ && !read_->is_inherited()) read_->withdraw();
  if (!write_ || write_under_way_.undrained_part("").is_abandoned) return;
  Event::Wait ending = write_->ended.wait();
  if (!write_->ended.is_set()) wait_in_place([&](Context& cx) { return ending.poll(cx).is_ready(); }, "file write");
  if (write_->result >= 0) return;
  try {
    throw std::system_error(file_error(write_->result),
                            "a File was destroyed without a flush, and its last write had failed");
  } catch (...) {
    report_here(std::current_exception());
  }
}

// Another task may replace the job while the mutex is released, so the slot is read again after each wait.
bool FileStream::wait_for(const std::shared_ptr<FileJob>& slot, Context& cx, JobWait& wait, Guard& guard) {
  while (slot && !slot->ended.is_set()) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the slot may change once the mutex is released
    const std::shared_ptr<FileJob> job = slot;
    guard.unlock();
    if (!wait.poll(job, cx)) return false;
    guard.lock();
  }
  wait.release_if_ended();
  return true;
}

std::span<const std::byte> FileStream::unread() const noexcept {
  return read_->transfer.bytes.first(static_cast<std::size_t>(std::max(read_->result, 0L))).subspan(delivered_);
}

Poll<Result<void>> FileStream::settle(Context& cx, JobWait& wait, Needs needs, Guard& guard) {
  do {
    if (!wait_for(write_, cx, wait, guard) || (needs.position && !wait_for(read_, cx, wait, guard))) return pending;
  } while (write_ && !write_->ended.is_set());

  if (needs.position && read_) {
    const long moved = unread().empty() ? 0 : file->handle().system().seek(file->fd(), -std::ssize(unread()), SEEK_CUR);
    if (moved < 0) return file_outcome(moved);
    read_.reset();
  }
  if (!write_ || (write_->result < 0 && !needs.write_error)) return Result<void>();
  const long result = std::exchange(write_, nullptr)->result;
  is_writing_ = false;
  write_under_way_.close();
  return file_outcome(result);
}

Poll<Result<void>> FileStream::poll_settle(Context& cx, JobWait& wait, Needs needs) {
  if (!cx.spend_budget()) return pending;
  Guard guard(mutex_);
  return settle(cx, wait, needs, guard);
}

void FileStream::refuse_direct() const {
  if (!file->is_direct()) return;
  throw_usage_error("a direct File needs aligned blocks, which a stream cannot promise: use read_at() and write_at()");
}

std::shared_ptr<FileJob> FileStream::start_job(FileTransfer transfer) const {
  auto storage = std::make_unique_for_overwrite<std::byte[]>(transfer.bytes.size());  // NOLINT(*-avoid-c-arrays)
  if (transfer.is_write) std::ranges::copy(transfer.bytes, storage.get());
  transfer.bytes = {storage.get(), transfer.bytes.size()};
  auto job = make_pooled<FileJob>(file, transfer, !transfer.is_write);
  job->storage = std::move(storage);
  FileJob::start(job, FileJob::Route::pool);
  return job;
}

Poll<Result<std::size_t>> FileStream::poll_read(Context& cx, JobWait& wait, std::span<std::byte> buffer) {
  using Count = Result<std::size_t>;
  refuse_empty_buffer(buffer);
  if (!file->is_seekable()) return Count(Errc::not_seekable);
  refuse_direct();
  if (!cx.spend_budget()) return pending;
  const FileTransfer transfer =
      FileTransfer::read(buffer.first(std::min(buffer.size(), largest_copy)), FileTransfer::at_position);
  Guard guard(mutex_);
  for (;;) {
    if (!wait_for(read_, cx, wait, guard)) return pending;
    if (read_) break;
    if (!wait_for(write_, cx, wait, guard)) return pending;
    if (read_) continue;  // Another task has begun a read meanwhile.
    if (const long count = file->read_in_place(transfer); count >= 0) return Count(static_cast<std::size_t>(count));
    read_ = start_job(transfer);
    delivered_ = 0;
  }

  const long result = read_->result;
  const std::size_t count = std::min(unread().size(), buffer.size());
  std::ranges::copy(unread().first(count), buffer.begin());
  delivered_ += count;
  if (unread().empty()) read_.reset();
  return result < 0 ? Count(file_error(result)) : Count(count);
}

Poll<Result<std::size_t>> FileStream::poll_write(Context& cx, JobWait& wait, std::span<const std::byte> bytes) {
  using Count = Result<std::size_t>;
  if (!file->is_seekable()) return Count(Errc::not_seekable);
  refuse_direct();
  if (!cx.spend_budget()) return pending;
  Guard guard(mutex_);
  Poll<Result<void>> settling = settle(cx, wait, {.write_error = true, .position = true}, guard);
  if (settling.is_pending()) return pending;
  if (const Result<void> settled = settling.take(); !settled) return Count(settled.error());
  bytes = bytes.first(std::min(bytes.size(), largest_copy));
  if (bytes.empty()) return Count(std::size_t{0});
  write_ = start_job(FileTransfer::write(bytes, FileTransfer::at_position));
  is_writing_ = true;
  write_under_way_.open();
  return Count(bytes.size());
}

}  // namespace rouse::detail
