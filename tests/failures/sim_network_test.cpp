// The network of a simulated cluster, with each allocation failing in turn.
#include <array>

#include "failures/faults.hpp"

namespace rouse::test::simulated_network {
namespace {

Task<> answer_a_datagram_by_tcp() {
  const UdpSocket socket = unless_out_of_memory(UdpSocket::bind(":7"));
  std::array<char, 1> letter{};
  const Datagram request = unless_out_of_memory(co_await socket.recv_from(letter));
  const TcpStream stream = unless_out_of_memory(co_await TcpStream::connect(request.from));
  unless_out_of_memory(co_await stream.write(letter));
  co_await sleep(Duration::max());
}

Task<bool> converse_until_a_crash() {
  Cluster cluster;
  const Host db = cluster.add("db", answer_a_datagram_by_tcp);
  const TcpListener listener = unless_out_of_memory(TcpListener::bind("test:7"));
  const UdpSocket socket = unless_out_of_memory(UdpSocket::bind(":7"));
  co_await sleep(1ms);
  cluster.partition_one_way(db, current_host());
  unless_out_of_memory(socket.try_send_to("x", db.address().with_port(7)));
  co_await sleep(2s);
  cluster.heal();
  const TcpStream stream = unless_out_of_memory(co_await listener.accept());
  std::array<char, 1> letter{};
  unless_out_of_memory(co_await stream.read(letter));
  stream.set_keep_alive().value();
  co_await db.crash();
  const Result<std::size_t> late = co_await stream.read(letter);
  co_return letter[0] == 'x' && late.error() == std::errc::timed_out;
}

// A failure that lasts would keep the destructor of the cluster from ever draining its hosts.
TEST_CASE("a single fault in a cluster's network, with UDP, TCP, a partition and a crash") {
  FaultPlan plan{.first = 0, .lasts = false};
  while (call_with_faults(plan, [] { return simulate(1, converse_until_a_crash); })) ++plan.first;
  CHECK(plan.first > 0);
}

}  // namespace
}  // namespace rouse::test::simulated_network
