// The rules of Raft, as in figure 2 of its paper. Nothing here waits. The caller must not let a request or a reply
// leave the node until the log is synced.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>

#include <rouse/rouse.hpp>

#include "log.hpp"

namespace raft {

class Consensus {
 public:
  /// `apply` gets each committed command, in order.
  Consensus(const NodeOptions& options, Log& log, std::function<void(const Command&)> apply)
      : id_(options.id), bug_(options.bug), log_(log), apply_(std::move(apply)), peers_(options.addresses.size()) {
    put_off_election();
  }

  NodeId leader() const { return leader_; }
  bool is_leader() const { return leader_ == id_; }
  Index commit_index() const { return commit_index_; }
  rouse::Clock::time_point election_time() const { return election_time_; }

  /// Starts an election, unless this node leads or has heard from a leader in time.
  void check_election_time() {
    if (rouse::Clock::now() < election_time_) return;
    put_off_election();
    if (is_leader()) return;
    begin_term(log_.term() + 1, id_);
    is_candidate_ = true;
  }

  /// Adds a command to the leader's log, and returns its index.
  Index propose(Command command) {
    log_.put(log_.last_index() + 1, {log_.term(), std::move(command)});
    changed.notify_all();
    return log_.last_index();
  }

  /// True if this node has more than a heartbeat to send to `peer`.
  bool has_news_for(NodeId peer) const {
    if (is_leader() && peers_[peer].next_index <= log_.last_index()) return true;
    return (is_leader() || is_candidate_) && !peers_[peer].has_replied;
  }

  /// The caller is a leader or a candidate.
  Request request_for(NodeId peer) const {
    if (!is_leader()) return RequestVote{log_.term(), id_, log_.last_index(), log_.term_at(log_.last_index())};
    const Index previous = peers_[peer].next_index - 1;
    AppendEntries request{log_.term(), id_, previous, log_.term_at(previous), commit_index_};
    for (Index index = previous + 1; index <= std::min(log_.last_index(), previous + batch_size_); ++index)
      request.entries.push_back(log_.at(index));
    return request;
  }

  Reply answer(const RequestVote& request) {
    observe(request.term);
    const Index last = log_.last_index();
    const bool is_up_to_date = std::pair(request.last_term, request.last_index) >= std::pair(log_.term_at(last), last);
    const bool may_vote = log_.vote() == nobody || log_.vote() == request.candidate;
    if (request.term < log_.term() || !is_up_to_date || !may_vote) return {.term = log_.term()};
    log_.set_term_and_vote(request.term, request.candidate);
    put_off_election();
    return {.accepted = true, .term = log_.term()};
  }

  Reply answer(const AppendEntries& request) {
    observe(request.term);
    if (request.term < log_.term()) return {.term = log_.term()};
    set_leader(request.leader);
    put_off_election();
    Index index = request.previous_index;
    if (index > log_.last_index() || log_.term_at(index) != request.previous_term)
      return {.term = log_.term(), .next_index = std::min(index, log_.last_index() + 1)};
    for (const Entry& entry : request.entries) {
      if (log_.term_at(++index) != entry.term) log_.put(index, entry);
    }
    commit_up_to(std::min(request.commit_index, index));
    return {.accepted = true, .term = log_.term(), .next_index = index + 1};
  }

  void take_reply(NodeId peer, const Request& request, const Reply& reply) {
    observe(reply.term);
    if (const auto* vote = std::get_if<RequestVote>(&request)) {
      if (is_candidate_ && vote->term == log_.term()) take_vote(peers_[peer], reply);
    } else if (is_leader() && std::get<AppendEntries>(request).term == log_.term()) {
      take_progress(peers_[peer], reply);
    }
  }

  /// Is notified of a new term, a new leader, a proposal and a commit.
  rouse::Notify changed;

 private:
  /// What this node has learnt of another in the present term.
  struct Peer {
    bool has_replied = false;  ///< Is cleared when this node wins, so that its first heartbeat goes out at once.
    bool is_in_favour = false;
    Index next_index = 0;
    Index match_index = 0;
  };

  static constexpr std::chrono::microseconds shortest_election_timeout{250'000};

  void put_off_election() {
    const std::chrono::microseconds jitter(rouse::random(shortest_election_timeout.count() / jitter_divisor_));
    election_time_ = rouse::Clock::now() + shortest_election_timeout + jitter;
  }

  void observe(Term term) {
    if (term > log_.term()) begin_term(term, nobody);
  }

  void begin_term(Term term, NodeId vote) {
    log_.set_term_and_vote(term, vote);
    leader_ = nobody;
    is_candidate_ = false;
    std::ranges::fill(peers_, Peer());
    changed.notify_all();
  }

  void set_leader(NodeId leader) {
    is_candidate_ = false;
    if (std::exchange(leader_, leader) != leader) changed.notify_all();
  }

  /// True if this node and the peers that agree are a majority.
  bool has_majority(auto agrees) const { return 2 * (1 + std::ranges::count_if(peers_, agrees)) > std::ssize(peers_); }

  void take_vote(Peer& voter, const Reply& reply) {
    voter.has_replied = true;
    voter.is_in_favour = reply.accepted;
    if (!has_majority(&Peer::is_in_favour)) return;
    rouse::annotate("leads term " + std::to_string(log_.term()));
    // The first command of this term, even a get, will commit the entries of earlier terms along with itself.
    set_leader(id_);
    std::ranges::fill(peers_, Peer{.next_index = log_.last_index() + 1});
  }

  void take_progress(Peer& follower, const Reply& reply) {
    follower.has_replied = true;
    follower.next_index = std::clamp<Index>(reply.next_index, 1, log_.last_index() + 1);
    if (!reply.accepted) return;
    follower.match_index = follower.next_index - 1;
    Index index = follower.match_index;
    while (!has_majority([&](const Peer& peer) { return peer.match_index >= index; }) && index > commit_index_) --index;
    // An earlier term's entry can still be overwritten when a majority has it: see figure 8 of the paper.
    if (log_.term_at(index) == log_.term() || bug_ == Bug::commit_by_counting) commit_up_to(index);
  }

  void commit_up_to(Index index) {
    if (index <= commit_index_) return;
    while (commit_index_ < index) apply_(log_.at(++commit_index_).command);
    changed.notify_all();
  }

  const NodeId id_;
  const Bug bug_;
  // In some simulations, followers catch up slowly, or several nodes stand for election at once.
  const Index batch_size_ = rouse::buggify(1) ? 1 : 64;
  const int jitter_divisor_ = rouse::buggify(1) ? 16 : 1;
  Log& log_;
  const std::function<void(const Command&)> apply_;

  NodeId leader_ = nobody;
  bool is_candidate_ = false;
  Index commit_index_ = 0;
  rouse::Clock::time_point election_time_;
  std::vector<Peer> peers_;  ///< The place of this node itself stays unused.
};

}  // namespace raft
