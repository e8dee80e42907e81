#include "sim/disk/file_data.hpp"

#include <algorithm>
#include <utility>

namespace rouse::detail {
namespace {

/// A file may have this many unsynced changes, and two more for each of its sectors. Older ones are written back, as
/// the kernel does in time, so that a program that never syncs does not use up the memory.
constexpr std::size_t spare_unsynced_changes = 1024;

}  // namespace

void SimFileData::Image::apply(const Change& change) {
  if (change.sector) {
    std::shared_ptr<const Sector>& place = sectors[change.offset];
    used += change.sector->length - (place ? place->length : 0);
    place = change.sector;
    size = std::max(size, change.offset + change.sector->length);
    return;
  }
  size = change.offset;
  for (auto past = sectors.lower_bound(size); past != sectors.end(); past = sectors.erase(past)) {
    used -= past->second->length;
  }
  if (sectors.empty()) return;
  const auto& [start, last] = *sectors.rbegin();
  if (start + last->length <= size) return;
  auto shorter = std::make_shared<Sector>();
  shorter->length = size - start;
  std::copy_n(last->bytes.begin(), shorter->length, shorter->bytes.begin());
  apply({start, std::move(shorter)});
}

std::size_t SimFileData::read(std::uint64_t offset, std::span<std::byte> buffer) const noexcept {
  if (offset >= size()) return 0;
  buffer = buffer.first(std::min<std::uint64_t>(buffer.size(), size() - offset));
  std::ranges::fill(buffer, std::byte{0});
  const std::uint64_t end = offset + buffer.size();
  for (auto item = cached_.sectors.lower_bound(offset - offset % sector_size);
       item != cached_.sectors.end() && item->first < end; ++item) {
    const std::uint64_t from = std::max(item->first, offset);
    const std::uint64_t to = std::min(item->first + sector_size, end);
    std::copy_n(item->second->bytes.data() + (from - item->first), to - from, buffer.data() + (from - offset));
  }
  return buffer.size();
}

std::size_t SimFileData::write(std::uint64_t offset, std::span<const std::byte> bytes, std::uint64_t room) {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const std::size_t within = (offset + done) % sector_size;
    const std::uint64_t start = offset + done - within;
    const auto old = cached_.sectors.find(start);
    auto sector = old == cached_.sectors.end() ? std::make_shared<Sector>() : std::make_shared<Sector>(*old->second);
    const std::size_t longest = sector->length + std::min<std::uint64_t>(room, sector_size - sector->length);
    if (longest <= within) break;
    const std::size_t count = std::min(bytes.size() - done, longest - within);
    std::copy_n(bytes.data() + done, count, sector->bytes.data() + within);
    const std::size_t length = std::max(sector->length, within + count);
    room -= length - sector->length;
    sector->length = length;
    make({start, std::move(sector)});
    done += count;
  }
  return done;
}

void SimFileData::truncate(std::uint64_t size) {
  if (size != cached_.size) make({size, nullptr});
}

void SimFileData::make(Change change) {
  cached_.apply(unsynced_.emplace_back(std::move(change)));
  // A truncation does not lower the limit at once, since the file may be about to be written again.
  const std::size_t limit = spare_unsynced_changes + 2 * std::max(cached_.sectors.size(), stored_.sectors.size());
  if (unsynced_.size() > limit) sync(written_back_ + 1);
}

void SimFileData::drop_oldest() noexcept {
  unsynced_.pop_front();
  ++written_back_;
}

void SimFileData::sync(std::uint64_t end) {
  for (; written_back_ < end; drop_oldest()) stored_.apply(unsynced_.front());
}

void SimFileData::fail_sync(std::uint64_t end, RandomGenerator& random) {
  Survival survival(random, Survival::pick_kind(random), end - std::min(end, written_back_));
  for (std::size_t index = 0; written_back_ < end; drop_oldest()) {
    if (survival.keeps(index++) || !unsynced_.front().sector) {
      stored_.apply(unsynced_.front());
    } else {
      ++lost_by_failed_syncs_;
    }
  }
}

SimFileData::Loss SimFileData::lose_power(RandomGenerator& random, Survival::Kind kind, bool size_survives) {
  Loss loss{.after_failed_syncs = std::exchange(lost_by_failed_syncs_, 0)};
  Survival survival(random, kind, unsynced_.size());
  for (std::size_t index = 0; !unsynced_.empty(); drop_oldest()) {
    const Change& change = unsynced_.front();
    if (survival.keeps(index++)) {
      stored_.apply(change);
      continue;
    }
    ++loss.changes;
    if (size_survives && change.sector) stored_.size = std::max(stored_.size, change.offset + change.sector->length);
  }
  if (loss.changes + loss.after_failed_syncs > 0) cached_ = stored_;
  return loss;
}

}  // namespace rouse::detail
