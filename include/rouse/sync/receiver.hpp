#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/channel_core.hpp>
#include <rouse/detail/sync/end.hpp>

namespace rouse {

/// The receiving end of a channel. It can be copied, and used from any thread; each message goes to one receiver. It
/// must outlive the futures that it makes. When the last copy is gone, what is still queued is destroyed.
template <class T>
class Receiver : public detail::End<detail::ChannelCore> {
  using Core = detail::ChannelCore;
  using Status = Core::Status;
  using Packing = detail::Packing<T>;
  using Waiting = detail::Waiting<Core, &Core::withdraw_receiver>;

 public:
  class [[nodiscard("a future does nothing until it is awaited: use try_recv() outside a task")]] Recv {
   public:
    explicit Recv(Core& core) noexcept : waiting_(core) {}

    Poll<std::optional<T>> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      // A large message's box is made first, so that running out of memory loses no message.
      constexpr bool needs_box = detail::is_boxed<std::optional<T>>;
      [[maybe_unused]] std::conditional_t<needs_box, Poll<std::optional<T>>, std::in_place_t> box(std::in_place);
      detail::Parcel parcel = 0;
      const Status status = waiting_.core->receive(parcel, &waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      if (status == Status::closed) return std::nullopt;
      return Packing::unpack(parcel, [&](T&& message) {
        if constexpr (needs_box) {
          box.ready_value().emplace(std::move(message));
          return std::move(box);
        } else {
          return detail::ready_with_some<T>(std::move(message));
        }
      });
    }

    void describe(Inspector& inspector) const { inspector.waits_for("a message"); }

   private:
    Waiting waiting_;
  };

  class [[nodiscard("a future does nothing until it is awaited or spawned")]] RecvMany {
   public:
    RecvMany(Core& core, std::vector<T>& out, std::size_t limit) noexcept : waiting_(core), out_(&out), limit_(limit) {}

    Poll<std::size_t> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      std::array<detail::Parcel, batch> parcels;
      make_room(1);
      const Status status = waiting_.core->receive(parcels[0], &waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      if (status == Status::closed) return 0U;

      std::size_t received = 0;
      for (std::size_t count = 1; count > 0;) {
        for (const detail::Parcel parcel : std::span(parcels).first(count)) {
          Packing::unpack(parcel, [&](T&& message) { out_->push_back(std::move(message)); });
        }
        received += count;
        const std::size_t wanted = std::min(batch, limit_ - received);
        make_room(wanted);
        count = waiting_.core->receive_more(std::span(parcels).first(wanted));
      }
      return received;
    }

    void describe(Inspector& inspector) const { inspector.waits_for("a message"); }

   private:
    /// If a move throws, only that one message is lost.
    static constexpr std::size_t batch = std::is_nothrow_move_constructible_v<T> ? 64 : 1;

    // Before messages are taken, so that running out of memory loses none.
    void make_room(std::size_t count) {
      if (out_->capacity() - out_->size() < count) out_->reserve(2 * out_->size() + count);
    }

    Waiting waiting_;
    std::vector<T>* out_;
    std::size_t limit_;
  };

  using End::End;

  /// The next message, or nothing once the channel is closed, or every sender is gone, and nothing is left.
  ///
  /// Cancel safety: a cancelled call had no effect.
  Recv recv() const { return Recv(core()); }

  /// Waits for one message, appends it and as many more as are there to `out`, up to `limit` in all, and says how many.
  /// That is 0 only at the end. Throws `std::invalid_argument` for a limit of 0.
  ///
  /// Cancel safety: a cancelled call had no effect.
  RecvMany recv_many(std::vector<T>& out, std::size_t limit) const {
    if (limit == 0) throw std::invalid_argument("recv_many has a limit of 0, which would look like the channel's end");
    return {core(), out, limit};
  }

  /// Fails with `Errc::empty`, or with `Errc::closed` at the end.
  Result<T> try_recv() const {
    detail::Parcel parcel = 0;
    const Status status = core().receive(parcel, nullptr, Waker());
    if (status != Status::done) return status == Status::blocked ? Errc::empty : Errc::closed;
    return Packing::unpack(parcel, [](T&& message) { return Result<T>(std::in_place, std::move(message)); });
  }

  /// Makes every send fail from now on. What is queued can still be received.
  void close() const { core().close(); }
  /// True once no more can be sent.
  bool is_closed() const { return core().is_closed(); }

  /// The messages that are queued.
  std::size_t size() const { return core().size(); }
};

}  // namespace rouse
