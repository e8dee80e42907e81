// How one client's command reaches another client, who waits in BLPOP or has subscribed.
#pragma once

#include <map>
#include <memory>
#include <ranges>
#include <string>
#include <tuple>

#include <rouse/rouse.hpp>

namespace kv {

/// The replies that wait for one client. Their bytes are limited, and a sender never waits.
struct Inbox {
  static constexpr std::size_t limit = std::size_t{32} << 20;  // as in Redis
  static constexpr std::size_t overhead_of_message = 128;

  struct Message {
    std::shared_ptr<const std::string> reply;
    rouse::Semaphore::Permit room;
  };

  Inbox() { std::tie(sender, receiver) = rouse::unbounded_channel<Message>(); }

  /// If the client has fallen too far behind, closes the channel instead, which ends the client's connection.
  bool deliver(std::shared_ptr<const std::string> reply) {
    std::optional<rouse::Semaphore::Permit> taken = room.try_acquire(reply->size() + overhead_of_message);
    if (!taken) sender.close();
    return taken && sender.try_send(Message{std::move(reply), *std::move(taken)});
  }

  /// Removes the replies that are there now, and joins them. Later ones stay, so a fast sender cannot prolong the call.
  std::string take() const {
    std::string replies;
    for (std::size_t left = receiver.size(); left > 0; --left) replies += *receiver.try_recv()->reply;
    return replies;
  }

  rouse::Semaphore room{limit};
  rouse::Sender<Message> sender;
  rouse::Receiver<Message> receiver;
};

/// Which inboxes wait on which names. The inboxes of one name are kept in the order in which they came.
class Waiters {
  using ByName = std::multimap<std::string, Inbox*>;

 public:
  using Places = std::map<std::string, ByName::iterator>;

  void add(Inbox& inbox, const std::string& name) {
    Places& places = by_inbox_[&inbox];
    if (!places.contains(name)) places.emplace(name, by_name_.emplace(name, &inbox));
  }

  void remove(Inbox& inbox, const std::string& name) {
    Places& places = by_inbox_[&inbox];
    if (const Places::node_type place = places.extract(name)) by_name_.erase(place.mapped());
  }

  void remove_everywhere(Inbox& inbox) {
    if (const auto entry = by_inbox_.extract(&inbox)) {
      for (const auto& [name, place] : entry.mapped()) by_name_.erase(place);
    }
  }

  Inbox* first_of(const std::string& name) {
    const auto first = by_name_.lower_bound(name);
    return first != by_name_.end() && first->first == name ? first->second : nullptr;
  }

  auto inboxes_of(const std::string& name) {
    const auto [first, last] = by_name_.equal_range(name);
    return std::ranges::subrange(first, last);
  }

  const Places& names_of(Inbox& inbox) { return by_inbox_[&inbox]; }

 private:
  ByName by_name_;
  std::map<Inbox*, Places> by_inbox_;
};

}  // namespace kv
