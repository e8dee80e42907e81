// The append-only file, which holds each change as a request, in the format that redis-check-aof reads.
#pragma once

#include <sys/file.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <iostream>
#include <mutex>

#include "resp.hpp"

namespace kv {

/// Until `open` has succeeded, a log records nothing. Any thread may call `append` and `commit`.
class Log {
 public:
  /// Passes each request in the file to `replay`, which returns false for a request that it cannot run.
  rouse::Task<> open(std::filesystem::path path, std::function<bool(resp::Request&)> replay) {
    rouse::File file = *co_await rouse::File::open(path, {.create = true, .append = true});
    if (flock(file.native_handle(), LOCK_EX | LOCK_NB) != 0) throw std::runtime_error("another process has locked it");
    const rouse::File folder = *co_await rouse::File::open(std::filesystem::absolute(path).parent_path());
    (co_await folder.sync()).value();

    rouse::FramedReader records(file, resp::Codec(longest_record, false));
    while (std::optional<rouse::Result<resp::Request>> record = co_await records.next()) {
      if (*record && replay(**record)) continue;
      const std::string place = "byte " + std::to_string(records.offset());
      if (*record) throw std::runtime_error("the request that ends at " + place + " is no change to the data");
      if (record->error() != rouse::Errc::end_of_stream) throw std::system_error(record->error(), "at " + place);
      // No client was told of a request that a crash has cut short. A damaged length looks the same, so a copy stays.
      const std::string copy = path.string() + ".unfinished";
      (co_await file.seek(static_cast<std::int64_t>(records.offset()))).value();
      const std::string rest = *co_await rouse::read_to_end(file, longest_record);
      (co_await rouse::fs::replace(copy, rest)).value();
      std::cerr << "moved the unfinished request at " << place << " to " << copy << '\n';
      (co_await file.truncate(records.offset())).value();
    }
    // The last process may have died between a write and its sync, and clients are about to see those changes.
    (co_await file.sync()).value();
    file_ = std::move(file);
  }

  template <class Words = std::initializer_list<std::string_view>>
  void append(const Words& request) {
    if (file_.native_handle() < 0) return;
    std::string record = resp::array(request.size());
    for (const std::string_view word : request) record += resp::bulk(word);
    const std::lock_guard lock(mutex_);
    unwritten_ += record;
    ++appended_;
  }

  /// Waits until every change so far is on the disk. One caller writes and syncs for all who wait.
  rouse::Task<> commit() {
    const std::uint64_t needed = appended_;
    if (synced_ >= needed) co_return;
    const rouse::Mutex<>::Guard turn = co_await writer_.lock();
    if (synced_ < needed) co_await rouse::shield(write_and_sync());
  }

 private:
  static constexpr std::size_t longest_record = std::size_t{512} << 20;

  rouse::Task<> write_and_sync() try {
    std::unique_lock lock(mutex_);
    const std::string records = std::exchange(unwritten_, {});
    const std::uint64_t count = appended_;
    lock.unlock();
    (co_await file_.write_all(records)).value();
    (co_await file_.sync()).value();
    synced_ = count;
  } catch (const std::exception& failure) {
    // The memory now holds changes that the file may lack, so no further reply could be trusted.
    std::cerr << "cannot write the append-only file: " << failure.what() << '\n';
    std::_Exit(EXIT_FAILURE);
  }

  rouse::File file_;
  rouse::Mutex<> writer_;
  std::mutex mutex_;  ///< Guards `unwritten_`, and the increments of `appended_`.
  std::string unwritten_;
  std::atomic<std::uint64_t> appended_ = 0;
  std::atomic<std::uint64_t> synced_ = 0;
};

}  // namespace kv
