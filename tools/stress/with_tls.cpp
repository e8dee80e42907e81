#include <rouse/tls.hpp>

#include "settings.hpp"
#include "tls/authority.hpp"
#include "transfer.hpp"

namespace stress {
namespace {

using rouse::Task;

/// On each side one task reads while another writes.
Task<> converse_over_tls(const rouse::TlsContext& server, const rouse::TlsContext& client, Random random) {
  auto [near_end, far_end] = *rouse::UnixStream::pair();
  const std::string text = random.text(400'000);
  std::array<rouse::TlsStream<rouse::UnixStream&>, 2> sides;
  const auto shake_hands = [&](int side, Random) -> Task<> {
    auto handshake = side == 0 ? rouse::tls_accept(server, far_end) : rouse::tls_connect(client, near_end, "localhost");
    sides.at(side) = *co_await handshake;
  };
  const auto send = [&](int side, Random own) -> Task<> {
    co_await send_in_pieces(sides.at(side), text, own);
    (co_await sides.at(side).shutdown()).value();
  };
  const auto receive = [&](int side, Random own) -> Task<> {
    co_await expect_text(sides.at(side), text, own);
    co_await expect_end(sides.at(side));
  };
  co_await several(2, random.fork(), shake_hands);
  require(sides[0].is_resumed() == sides[1].is_resumed(), "both sides agree on whether a session was resumed");
  co_await together(several(2, random.fork(), send), several(2, random.fork(), receive));
}

}  // namespace

void tls(ScenarioArgs args) {
  rouse::test::Authority authority;
  const rouse::TlsCertificate first = authority.issue();
  const std::vector renewed{authority.issue()};
  const rouse::TlsContext server =
      *rouse::TlsContext::server({.certificate_chain = first.certificate_chain, .private_key = first.private_key});
  const rouse::TlsContext client = *rouse::TlsContext::client({.trusted = authority.file()});
  const auto converse = [&](int, Random random) { return converse_over_tls(server, client, random); };
  const auto renew = [&]() -> Task<> { co_return server.replace_certificates(renewed).value(); };
  run_in_each_setting(args, [&](Tally&, Random random) { return together(several(2, random, converse), renew()); });
}

}  // namespace stress
