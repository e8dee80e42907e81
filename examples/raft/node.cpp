// A node's loops are futures within one task, so they share the node's state without locks.
#include "node.hpp"

#include <csignal>
#include <functional>
#include <map>

#include <rouse/rouse.hpp>

#include "client.hpp"
#include "consensus.hpp"

namespace raft {
namespace {

constexpr std::chrono::milliseconds heartbeat_interval{100};
constexpr std::chrono::milliseconds pause_after_failed_call{50};
/// A node gives a command up after this long, by when its client has stopped waiting.
constexpr std::chrono::seconds command_timeout{1};
constexpr std::size_t most_connections = 1000;

class Node {
 public:
  explicit Node(NodeOptions options) : options_(std::move(options)) {}

  rouse::Task<> run() {
    // The port comes first, so that a second copy of this node stops before it touches the log.
    rouse::TcpListener listener = *rouse::TcpListener::bind(options_.addresses.at(options_.id));
    co_await log_.open(options_.log_path);
    std::vector<rouse::Task<>> loops;
    loops.push_back(log_.write_changes());
    loops.push_back(hold_elections());
    loops.push_back(accept(std::move(listener)));
    for (NodeId peer = 0; peer < options_.addresses.size(); ++peer) {
      if (peer != options_.id) loops.push_back(talk_to(peer));
    }
    co_await rouse::join_all(std::move(loops));
  }

 private:
  rouse::Task<> hold_elections() {
    for (;;) {
      co_await rouse::sleep_until(consensus_.election_time());
      consensus_.check_election_time();
    }
  }

  /// Asks `peer` for its vote, or sends it entries and heartbeats.
  rouse::Task<> talk_to(NodeId peer) {
    Caller caller(options_.addresses[peer]);
    const auto has_news = [&] { return consensus_.has_news_for(peer); };
    for (;;) {
      const rouse::Duration silence = consensus_.is_leader() ? heartbeat_interval : rouse::Duration::max();
      static_cast<void>(co_await rouse::timeout(silence, consensus_.changed.wait_until(has_news)));
      if (!consensus_.is_leader() && !has_news()) continue;
      const Request request = consensus_.request_for(peer);
      co_await log_.synced();
      const rouse::Result<Reply> reply = co_await caller.call(request);
      if (reply) {
        consensus_.take_reply(peer, request, *reply);
      } else {
        co_await rouse::sleep(pause_after_failed_call);
      }
    }
  }

  rouse::Task<> accept(rouse::TcpListener listener) {
    auto served =
        std::move(listener) | rouse::streams::map_unordered(most_connections, std::bind_front(&Node::serve, this));
    co_await rouse::streams::for_each(std::move(served), [](std::monostate) {});
  }

  rouse::Task<> serve(rouse::Result<rouse::TcpStream> peer) {
    // Keep-alive ends the connections of a peer that has lost its power.
    if (!peer || !peer->set_no_delay() || !peer->set_keep_alive()) co_return;
    rouse::FramedReader requests(*peer, framing());
    rouse::FramedWriter replies(*peer, framing());
    while (const std::optional<rouse::Result<std::string>> frame = co_await requests.next()) {
      Request request;
      if (!*frame) co_return;
      if (std::string_view bytes = **frame; !decode(bytes, request)) co_return;
      const rouse::Result<Reply> reply = co_await answer(std::move(request));
      if (!reply) co_return;
      const std::string bytes = encoded(*reply);
      const rouse::Result<void> sent = co_await replies.send(bytes);
      if (!sent) co_return;
    }
  }

  rouse::Task<rouse::Result<Reply>> answer(Request request) {
    if (const auto* command = std::get_if<Command>(&request)) {
      if (command->is_too_long()) co_return rouse::Errc::too_long;
      co_return co_await rouse::timeout(command_timeout, execute(*command));
    }
    const auto* vote = std::get_if<RequestVote>(&request);
    const Reply reply = vote ? consensus_.answer(*vote) : consensus_.answer(std::get<AppendEntries>(request));
    if (options_.bug != Bug::reply_before_sync) co_await log_.synced();
    co_return reply;
  }

  rouse::Task<Reply> execute(const Command& command) {
    co_await consensus_.changed.wait_until([&] { return consensus_.leader() != nobody; });
    if (!consensus_.is_leader()) co_return Reply{.leader = consensus_.leader()};
    const Term term = log_.term();
    // This leader knows of every commit up to its own term, but not whether another leader has come since.
    const bool seems_current = command.operation == Operation::get && log_.term_at(consensus_.commit_index()) == term;
    if (options_.bug == Bug::stale_read && seems_current) co_return result_of(command);

    const Index index = consensus_.propose(command);
    co_await consensus_.changed.wait_until([&] { return consensus_.commit_index() >= index; });
    // A later leader may have put another entry in this place.
    co_return log_.term_at(index) == term ? result_of(command) : Reply{.leader = consensus_.leader()};
  }

  Reply result_of(const Command& command) const {
    const auto found = values_.find(command.key);
    const bool has_value = command.operation == Operation::get && found != values_.end();
    return {.accepted = true, .value = has_value ? found->second : ""};
  }

  void apply(const Command& command) {
    if (command.operation == Operation::put) values_[command.key] = command.value;
    if (command.operation == Operation::append) values_[command.key] += command.value;
  }

  const NodeOptions options_;
  std::map<std::string, std::string> values_;
  Log log_{options_.bug};
  Consensus consensus_{options_, log_, [this](const Command& command) { apply(command); }};
};

}  // namespace

rouse::Task<> run_node(NodeOptions options) {
  const rouse::Signals signals = *rouse::Signals::watch({SIGTERM, SIGINT});
  Node node(std::move(options));
  co_await rouse::select(node.run(), signals.next());
}

}  // namespace raft
