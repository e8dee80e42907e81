// The data, and the commands on it. No command waits, so a std::mutex guards all of it.
#pragma once

#include <strings.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <set>
#include <span>
#include <unordered_map>

#include "inbox.hpp"
#include "log.hpp"

namespace kv {

/// What the store knows of one connection. The store delivers to `inbox` from any thread, and changes the other members
/// only in that connection's own commands.
struct Client {
  Inbox inbox;
  bool is_subscribed = false;
  bool has_quit = false;
  bool has_published = false;
  /// BLPOP sets this to its time limit if the client has to wait for its reply.
  std::optional<rouse::Duration> blocks_for;
};

class Store {
 public:
  explicit Store(Log& log) : log_(log) {}

  /// Runs a request, and returns its reply. A BLPOP that has to wait gets its reply through the inbox instead.
  std::string execute(resp::Request& request, Client& client) {
    if (request.empty()) return {};
    for (char& letter : request[0]) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    const Arguments args = std::span(request).subspan(1);
    const auto is = [&](std::string_view name, std::size_t least, std::size_t most = SIZE_MAX) {
      return request[0] == name && args.size() >= least && args.size() <= most;
    };
    client.has_quit = is("QUIT", 0);
    if (client.has_quit) return resp::ok;

    const std::lock_guard lock(mutex_);
    if (is("SUBSCRIBE", 1)) return subscribe(args, client, true);
    if (is("UNSUBSCRIBE", 0)) return subscribe(args, client, false);
    if (is("PING", 0, 1)) return ping(args, client);
    if (client.is_subscribed) return resp::error("ERR a subscriber may only send SUBSCRIBE, UNSUBSCRIBE, PING or QUIT");
    if (is("GET", 1, 1)) return get(args[0]);
    if (is("SET", 2)) return set(args);
    if (is("DEL", 1)) return del(args);
    if (is("INCR", 1, 1)) return incr(args[0]);
    if (is("LPUSH", 2) || is("RPUSH", 2)) return push(request);
    if (is("LPOP", 1, 1)) return lpop(args[0]);
    if (is("BLPOP", 2)) return blpop(args.first(args.size() - 1), args.back(), client);
    if (is("PUBLISH", 2, 2)) return publish(args[0], args[1], client);
    if (is("ECHO", 1, 1)) return resp::bulk(args[0]);
    return resp::error("ERR unknown command, or wrong number of arguments");
  }

  /// After this call, the store delivers nothing more to the client.
  void forget(Client& client) {
    const std::lock_guard lock(mutex_);
    blocked_.remove_everywhere(client.inbox);
    subscribers_.remove_everywhere(client.inbox);
  }

  /// Frees one key that has expired, and returns false if there is none.
  bool free_an_expired_key() {
    const std::lock_guard lock(mutex_);
    if (expiries_.empty() || expiries_.begin()->first > now()) return false;
    return erase(std::string(expiries_.begin()->second));
  }

 private:
  using Arguments = std::span<std::string>;
  using List = std::deque<std::string>;
  /// Expiry has to survive a restart, so it is in milliseconds of the wall clock.
  using Time = std::int64_t;
  static constexpr Time never = INT64_MAX;
  static constexpr const char* wrong_type = "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n";

  struct Entry {
    std::string text;
    std::unique_ptr<List> list;  ///< Null if the key holds a string. A list is never empty.
    Time expiry = never;
  };

  static Time now() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

  Entry* find(const std::string& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    if (found->second.expiry == never || found->second.expiry > now()) return &found->second;
    erase(key);
    return nullptr;
  }

  bool erase(const std::string& key) {
    const auto node = entries_.extract(key);
    if (!node) return false;
    if (node.mapped().expiry != never) expiries_.erase({node.mapped().expiry, key});
    log_.append({"DEL", key});
    return true;
  }

  /// The log gets the outcome and not the command, so that a replay does not depend on the time.
  void assign(const std::string& key, std::string text, Time expiry) {
    Entry& entry = entries_[key];
    if (entry.expiry != never) expiries_.erase({entry.expiry, key});
    entry = {std::move(text), nullptr, expiry};
    if (expiry == never) return log_.append({"SET", key, entry.text});
    expiries_.emplace(expiry, key);
    log_.append({"SET", key, entry.text, "PXAT", std::to_string(expiry)});
  }

  static std::string ping(Arguments args, const Client& client) {
    if (client.is_subscribed) return resp::array(2) + resp::bulk("pong") + resp::bulk(args.empty() ? "" : args[0]);
    return args.empty() ? "+PONG\r\n" : resp::bulk(args[0]);
  }

  std::string get(const std::string& key) {
    const Entry* entry = find(key);
    if (entry == nullptr) return resp::null_bulk;
    return entry->list ? wrong_type : resp::bulk(entry->text);
  }

  std::string set(Arguments args) {
    Time expiry = never;
    if (args.size() > 2) {
      const auto is = [&](const char* option) { return args.size() == 4 && strcasecmp(args[2].c_str(), option) == 0; };
      const bool is_relative = is("EX") || is("PX");
      if (!is_relative && !is("EXAT") && !is("PXAT")) return resp::error("ERR syntax error");
      const Time unit = is("EX") || is("EXAT") ? 1000 : 1;
      const Time amount = resp::parse<Time>(args[3]).value_or(0);
      const Time start = is_relative ? now() : 0;
      if (amount <= 0 || amount > (never - start) / unit) return resp::error("ERR invalid expire time");
      expiry = start + amount * unit;
    }
    assign(args[0], std::move(args[1]), expiry);
    return resp::ok;
  }

  std::string del(Arguments keys) {
    return resp::integer(std::ranges::count_if(keys, [&](const std::string& key) { return find(key) && erase(key); }));
  }

  std::string incr(const std::string& key) {
    const Entry* entry = find(key);
    if (entry && entry->list) return wrong_type;
    const std::optional<std::int64_t> number = entry ? resp::parse<std::int64_t>(entry->text) : 0;
    if (!number || *number == INT64_MAX || (entry != nullptr && entry->text != std::to_string(*number))) {
      return resp::error("ERR value is not an integer or out of range");
    }
    assign(key, std::to_string(*number + 1), entry ? entry->expiry : never);
    return resp::integer(*number + 1);
  }

  std::string push(resp::Request& request) {
    const std::string& key = request[1];
    if (const Entry* entry = find(key); entry && !entry->list) return wrong_type;
    std::unique_ptr<List>& list = entries_[key].list;
    if (!list) list = std::make_unique<List>();
    log_.append(request);
    for (std::string& value : std::span(request).subspan(2)) {
      list->insert(request[0] == "LPUSH" ? list->begin() : list->end(), std::move(value));
    }
    const std::size_t length = list->size();
    for (std::size_t left = length; left > 0 && blocked_.first_of(key) != nullptr; --left) {
      Inbox& first = *blocked_.first_of(key);
      blocked_.remove_everywhere(first);
      first.deliver(std::make_shared<const std::string>(resp::array(2) + resp::bulk(key) + lpop(key)));
    }
    return resp::integer(length);
  }

  std::string lpop(const std::string& key) {
    Entry* entry = find(key);
    if (entry == nullptr) return resp::null_bulk;
    if (!entry->list) return wrong_type;
    std::string reply = resp::bulk(entry->list->front());
    log_.append({"LPOP", key});
    entry->list->pop_front();
    if (entry->list->empty()) erase(key);
    return reply;
  }

  std::string blpop(Arguments keys, const std::string& timeout, Client& client) {
    char* end = nullptr;
    const double seconds = std::strtod(timeout.c_str(), &end);  // libc++ 19 has no from_chars() for a double.
    if (timeout.empty() || end != timeout.c_str() + timeout.size() || !(seconds >= 0))
      return resp::error("ERR timeout is negative or not a number");
    for (const std::string& key : keys) {
      if (const Entry* entry = find(key))
        return entry->list ? resp::array(2) + resp::bulk(key) + lpop(key) : wrong_type;
    }
    for (const std::string& key : keys) blocked_.add(client.inbox, key);
    client.blocks_for = std::chrono::duration<double>(seconds == 0 ? INFINITY : seconds);
    return {};
  }

  std::string subscribe(Arguments channels, Client& client, bool adds) {
    const Waiters::Places& subscribed = subscribers_.names_of(client.inbox);
    const auto is_long = [](const std::string& name) { return name.size() > 1024; };
    if (adds && (subscribed.size() + channels.size() > 4096 || std::ranges::any_of(channels, is_long))) {
      return resp::error("ERR a client may subscribe to 4096 channels, with names of up to 1024 bytes");
    }
    std::string replies = client.inbox.take();  // No message may follow the confirmation that ends its subscription.
    const auto confirm = [&](const std::string& channel) {
      replies += resp::array(3) + resp::bulk(adds ? "subscribe" : "unsubscribe") + channel;
      replies += resp::integer(subscribed.size());
    };
    resp::Request names(channels.begin(), channels.end());
    if (channels.empty()) std::ranges::copy(std::views::keys(subscribed), std::back_inserter(names));
    if (names.empty()) confirm(resp::null_bulk);
    for (const std::string& name : names) {
      adds ? subscribers_.add(client.inbox, name) : subscribers_.remove(client.inbox, name);
      confirm(resp::bulk(name));
    }
    client.is_subscribed = !subscribed.empty();
    return replies;
  }

  std::string publish(const std::string& channel, const std::string& text, Client& client) {
    client.has_published = true;
    const auto message = std::make_shared<const std::string>(resp::array(3) + resp::bulk("message") +
                                                             resp::bulk(channel) + resp::bulk(text));
    return resp::integer(std::ranges::count_if(subscribers_.inboxes_of(channel),
                                               [&](const auto& entry) { return entry.second->deliver(message); }));
  }

  Log& log_;
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::set<std::pair<Time, std::string>> expiries_;
  Waiters blocked_;
  Waiters subscribers_;
};

}  // namespace kv
