#include "client.hpp"

#include <rouse/rouse.hpp>

#include "encoding.hpp"

namespace raft {
namespace {

constexpr std::chrono::milliseconds connect_timeout{250};
constexpr std::chrono::milliseconds reply_timeout{750};
constexpr std::chrono::milliseconds pause_between_nodes{25};

}  // namespace

struct Caller::Connection {
  explicit Connection(rouse::TcpStream connected) : socket(std::move(connected)) {}

  rouse::TcpStream socket;
  rouse::FramedWriter<rouse::TcpStream&, rouse::LengthPrefixed> requests{socket, framing()};
  rouse::FramedReader<rouse::TcpStream&, rouse::LengthPrefixed> replies{socket, framing()};

  rouse::Task<rouse::Result<Reply>> exchange(std::string request) {
    const rouse::Result<void> sent = co_await requests.send(request);
    if (!sent) co_return sent.error();
    const std::optional<rouse::Result<std::string>> frame = co_await replies.next();
    if (!frame) co_return rouse::Errc::end_of_stream;
    if (!*frame) co_return frame->error();
    Reply reply;
    if (std::string_view bytes = **frame; !decode(bytes, reply)) co_return std::errc::bad_message;
    co_return reply;
  }
};

Caller::Caller(std::string address) : address_(std::move(address)) {}
Caller::Caller(Caller&&) noexcept = default;
Caller::~Caller() = default;

rouse::Task<rouse::Result<Reply>> Caller::call(const Request& request) {
  std::unique_ptr<Connection> connection = std::move(idle_);
  if (!connection) {
    rouse::Result<rouse::TcpStream> socket =
        co_await rouse::timeout(connect_timeout, rouse::TcpStream::connect(address_));
    if (!socket || !socket->set_no_delay()) co_return std::errc::not_connected;
    connection = std::make_unique<Connection>(*std::move(socket));
  }
  rouse::Result<Reply> reply = co_await rouse::timeout(reply_timeout, connection->exchange(encoded(request)));
  if (reply) idle_ = std::move(connection);
  co_return reply;
}

Client::Client(const std::vector<std::string>& addresses)
    : nodes_(addresses.begin(), addresses.end()), leader_(rouse::random(addresses.size())) {}

rouse::Task<rouse::Result<std::string>> Client::run(Command command) {
  if (command.is_too_long()) co_return rouse::Errc::too_long;
  const bool is_write = command.operation != Operation::get;
  const Request request = std::move(command);
  for (;;) {
    rouse::Result<Reply> reply = co_await nodes_[leader_].call(request);
    if (reply && reply->accepted) co_return std::move(reply->value);
    leader_ = reply && reply->leader < nodes_.size() ? reply->leader : (leader_ + 1) % nodes_.size();
    // A write that may have arrived must not be sent again, or it might take effect twice.
    if (is_write && !reply && reply.error() != std::errc::not_connected) co_return reply.error();
    co_await rouse::sleep(pause_between_nodes);
  }
}

}  // namespace raft
