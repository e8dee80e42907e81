#include "io/file/transferring.hpp"

#include <utility>

namespace rouse::detail {
namespace {

constexpr long smallest_sector = 512;

}  // namespace

Poll<Result<std::size_t>> Transferring::poll(Context& cx) {
  using Count = Result<std::size_t>;
  if (!job_ && !cx.spend_budget()) return pending;
  while (!rest_.bytes.empty()) {
    const std::optional<long> count = poll_step(cx);
    if (!count) return pending;
    if (*count < 0) return Count(file_error(*count));
    if (*count == 0) break;
    transferred_ += static_cast<std::size_t>(*count);
    rest_.advance(static_cast<std::size_t>(*count));
    // A direct read can end between two sectors only at the end of the file, and could not go on from there.
    if (!rest_.is_write && (*file_)->is_direct() && *count % smallest_sector != 0) break;
  }
  return Count(transferred_);
}

std::optional<long> Transferring::poll_step(Context& cx) {
  if (!job_) {
    const bool needs_job = rest_.is_write || std::exchange(has_missed_cache_, false);
    if (const long count = needs_job ? -1 : (*file_)->read_in_place(rest_); count >= 0) return count;
    start_job(FileJob::Route::any);
  }
  while (wait_.poll(job_, cx)) {
    under_way_.close();
    const std::shared_ptr<FileJob> ended = std::move(job_);
    // If a ring has written nothing and given no error, the pool tries once more, and turns that into an error.
    if (!ended->was_handed_back() && (ended->result != 0 || !rest_.is_write)) return ended->result;
    start_job(FileJob::Route::pool);
  }
  return std::nullopt;
}

void Transferring::start_job(FileJob::Route route) {
  auto job = make_pooled<FileJob>(*file_, rest_);
  FileJob::start(job, route);
  job_ = std::move(job);
  under_way_.open();
}

void Transferring::withdraw_first_job() noexcept {
  if (!job_ || transferred_ > 0 || job_->is_inherited() || !job_->withdraw()) return;
  job_.reset();
  under_way_.close();
}

Drain<Result<std::size_t>> Transferring::poll_cancel(Context& cx) {
  withdraw_first_job();
  if (!job_) return std::nullopt;
  Poll<Result<std::size_t>> answer = poll(cx);
  if (answer.is_pending()) return pending;
  return std::optional(answer.take());
}

Undrained Transferring::undrained_part() noexcept {
  withdraw_first_job();
  return under_way_.undrained_part("file call");
}

}  // namespace rouse::detail
