#include "io/file/uring.hpp"

#ifdef ROUSE_IO_URING
#include <liburing.h>
// This macro comes from <linux/fs.h>, and breaks moodycamel's queue wherever the two are compiled together.
#undef BLOCK_SIZE

#include <algorithm>
#include <climits>

#include <rouse/detail/core/assertion.hpp>
#endif

namespace rouse::detail {

#ifdef ROUSE_IO_URING

// The ring has neither `SINGLE_ISSUER` nor `DEFER_TASKRUN`. A core moves between threads, and its peers must see its
// completions while it is in a long poll.
std::optional<Uring> Uring::open(unsigned capacity) {
  const auto ring = std::make_shared<io_uring>();
  io_uring_params parameters{};
  parameters.flags = IORING_SETUP_CQSIZE;
  parameters.cq_entries = capacity;
  // Each transfer is submitted at once, so the submission queue needs one entry.
  if (io_uring_queue_init_params(1, ring.get(), &parameters) < 0) return std::nullopt;
  Uring opened;
  opened.ring_ = {ring.get(), [ring](io_uring* self) { io_uring_queue_exit(self); }};
  // From Linux 5.12 on, the kernel's workers are threads of this process, with its limits and its credentials.
  if ((parameters.features & IORING_FEAT_NATIVE_WORKERS) == 0) return std::nullopt;
  return opened;
}

int Uring::fd() const noexcept { return ring_->ring_fd; }

bool Uring::submit(int file, const FileTransfer& transfer, void* token) noexcept {
  io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
  ROUSE_ASSERT(entry != nullptr, "the kernel has taken every earlier entry");
  const auto size = static_cast<unsigned>(std::min<std::size_t>(transfer.bytes.size(), INT_MAX));
  const auto offset = static_cast<std::uint64_t>(transfer.offset);
  io_uring_prep_rw(transfer.is_write ? IORING_OP_WRITE : IORING_OP_READ, entry, file, transfer.bytes.data(), size,
                   offset);
  io_uring_sqe_set_data(entry, token);
  return io_uring_submit(ring_.get()) == 1;
}

std::optional<Uring::Completion> Uring::take(bool may_wait) noexcept {
  io_uring_cqe* entry = nullptr;
  if ((may_wait ? io_uring_wait_cqe : io_uring_peek_cqe)(ring_.get(), &entry) < 0) return std::nullopt;
  const Completion completion{io_uring_cqe_get_data(entry), entry->res};
  io_uring_cqe_seen(ring_.get(), entry);
  return completion;
}

#else

std::optional<Uring> Uring::open(unsigned) { return std::nullopt; }
int Uring::fd() const noexcept { return -1; }
bool Uring::submit(int, const FileTransfer&, void*) noexcept { return false; }
std::optional<Uring::Completion> Uring::take(bool) noexcept { return std::nullopt; }

#endif

}  // namespace rouse::detail
