// Only rouse's own allocations fail here. OpenSSL's come from malloc.
#include <rouse/tls.hpp>

#include "faults.hpp"
#include "support/loopback.hpp"
#include "tls/authority.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults: TLS") {
  Authority authority;
  const TlsCertificate certificate = authority.issue();
  const TlsContext server =
      *TlsContext::server({.certificate_chain = certificate.certificate_chain, .private_key = certificate.private_key});
  const TlsContext client = *TlsContext::client({.trusted = authority.file()});
  const std::string text = numbered_text(20'000);
  const std::array<Bytes, 2> pieces{"head", text};

  const auto answer = [&](TcpStream& socket) -> Task<> {
    const TlsStream<TcpStream&> stream = unless_out_of_memory(co_await tls_accept(server, socket));
    unless_out_of_memory(co_await stream.write_all_vectored(pieces));
    unless_out_of_memory(co_await stream.shutdown());
  };
  const auto ask = [&](TcpStream& socket) -> Task<bool> {
    TlsStream<TcpStream&> stream = unless_out_of_memory(co_await tls_connect(client, socket, "localhost"));
    const std::string received = co_await read_to_end(stream);
    co_return received == "head" + text;
  };
  check_under_faults([&](Witness&) -> Task<bool> {
    Connection ends = co_await connect_pair();
    co_return std::get<1>(co_await join(answer(ends.server), ask(ends.client)));
  });
  check_under_faults([&](Witness&) -> Task<bool> {
    co_return server.replace_certificates({certificate}) && TlsContext::client({.trusted = authority.file()});
  });
}

}  // namespace
}  // namespace rouse::test
