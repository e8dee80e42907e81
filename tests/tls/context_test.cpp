// Loading files, verifying peers, and what a handshake negotiates.
#include <sstream>

#include "fixtures.hpp"

namespace rouse::test {
namespace {

std::string text_of_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::error_code server_error_of(const std::filesystem::path& chain, const std::filesystem::path& key) {
  return TlsContext::server({.certificate_chain = chain, .private_key = key}).error();
}

bool resumes(const TlsContext& server, const TlsContext& client, std::string_view name = "localhost") {
  const TlsPair pair(server, client, name);
  pair.converse();
  CHECK(pair.server.is_resumed() == pair.client.is_resumed());
  return pair.server.is_resumed();
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a file that cannot be used is named, with the reason") {
  const auto& [chain, key] = certificate;
  const std::filesystem::path absent = chain.parent_path() / "absent";
  check_error(server_error_of(absent, key), TlsErrc::chain_unreadable, "certificate_chain file: No such file");
  check_error(server_error_of(chain, absent), TlsErrc::key_unreadable, "private_key file: No such file");
  check_error(TlsContext::client({.trusted = absent}).error(), TlsErrc::trusted_unreadable, "No such file");
  check_error(TlsContext::client({.certificate_chain = chain}).error(), TlsErrc::key_unreadable, "private_key");
  CHECK((server_error_of(absent, key) == std::errc::no_such_file_or_directory));
  CHECK((server_error_of(chain.parent_path(), key) == std::errc::is_a_directory));
  CHECK((server_error_of("/dev/zero", key) == std::errc::file_too_large));
  CHECK((server_error_of(chain.string() + '\0' + "more", key) == std::errc::invalid_argument));

  const std::string whole = text_of_file(chain);
  for (const std::string& text : {std::string(), std::string("words\n"), whole + whole.substr(0, whole.size() / 2)}) {
    const std::filesystem::path file = authority.write(text);
    check_error(server_error_of(file, key), TlsErrc::chain_not_pem, "no PEM certificate");
    check_error(server_error_of(chain, file), TlsErrc::key_not_pem, "no PEM private key");
    check_error(TlsContext::client({.trusted = file}).error(), TlsErrc::trusted_not_pem, "no PEM certificate");
  }
  check_error(server_error_of(key, chain), TlsErrc::chain_not_pem, "certificate_chain");
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a key that cannot be used is refused at once") {
  const TlsCertificate weak = authority.issue({.rsa_bits = 512});
  const TlsCertificate locked = authority.issue({}, "secret");
  const std::filesystem::path& chain = certificate.certificate_chain;
  check_error(server_error_of(chain, authority.issue().private_key), TlsErrc::key_mismatch, "does not match");
  check_error(server_error_of(chain, weak.private_key), TlsErrc::key_mismatch, "does not match");
  check_error(server_error_of(weak.certificate_chain, weak.private_key), TlsErrc::unusable_certificate, "too small");
  check_error(server_error_of(locked.certificate_chain, locked.private_key), TlsErrc::key_encrypted, "encrypted");
}

TEST_CASE_FIXTURE(TlsWorld, "tls: untidy PEM files load as clean ones do") {
  Authority intermediate("intermediate", &authority);
  const TlsCertificate issued = intermediate.issue();
  const std::string mark = "\xEF\xBB\xBF";
  const Strings prefixes{"", mark, "Bag Attributes\n  name: caf\xC3\xA9\n\n", std::string(5000, 'x') + '\n'};
  for (const std::string& before_each_block : prefixes) {
    for (const char* line_end : {"\n", "\r\n"}) {
      const auto untidy = [&](const std::string& clean) {
        std::istringstream lines(clean);
        std::string text;
        for (std::string line; std::getline(lines, line);) {
          text += (line.starts_with("-----BEGIN") ? before_each_block : "") + line + line_end;
        }
        return authority.write(text.substr(0, text.size() - std::strlen(line_end)));
      };
      const std::string chain = text_of_file(issued.certificate_chain);
      const std::string key = text_of_file(issued.private_key);
      const TlsContext trusting = *TlsContext::client({.trusted = untidy(text_of_file(authority.file()))});
      CHECK(TlsPair(server_with({untidy(chain), untidy(key)}), trusting).is_established);
      for (const std::string& both : {chain + key, key + chain}) {
        CHECK(TlsPair(server_with({untidy(both), untidy(both)}), trusting).is_established);
      }
    }
  }
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a client says why it refuses a certificate, and the server gets the alert") {
  Authority stranger("stranger");
  Authority impostor;  // has the trusted authority's name
  in_each_version([&](auto limit) {
    const auto refuse = [&](const TlsCertificate& offered, std::string_view name, TlsErrc cause, const char* text) {
      const TlsPair pair(limit(server_with(offered)), client, name);
      check_error(pair.client_error, cause, text);
      check_error(pair.server_error, TlsErrc::peer_alert, "alert");
      CHECK(!tls_alert(pair.client_error));
      return tls_alert(pair.server_error);
    };
    refuse(certificate, "example.org", TlsErrc::wrong_name, "hostname mismatch");
    refuse(certificate, "127.0.0.2", TlsErrc::wrong_name, "IP address mismatch");
    refuse(authority.issue({.names = "DNS:127.0.0.1"}), "127.0.0.1", TlsErrc::wrong_name, "IP address mismatch");
    refuse(authority.issue({.names = "DNS:w*.example.org"}), "www.example.org", TlsErrc::wrong_name, "another name");
    refuse(authority.issue({.starts_in = 600}), "localhost", TlsErrc::not_yet_valid, "not yet valid");
    refuse(impostor.issue(), "localhost", TlsErrc::untrusted, "untrusted");
    CHECK(refuse(authority.issue({.ends_in = -600}), "localhost", TlsErrc::expired, "expired") ==
          SSL_AD_CERTIFICATE_EXPIRED);
    CHECK(refuse(stranger.issue(), "localhost", TlsErrc::untrusted, "issuer") == SSL_AD_UNKNOWN_CA);
  });
  check_error(TlsPair(server, *TlsContext::client()).client_error, TlsErrc::untrusted, "untrusted");
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a trusted certificate need not be a root") {
  CHECK(TlsPair(server, *TlsContext::client({.trusted = certificate.certificate_chain})).is_established);
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a host name is sent as SNI, an address is not, and nothing else is a name") {
  for (const char* name : {"localhost", "LocalHost."})
    CHECK(TlsPair(server, client, name).server.server_name() == "localhost");
  for (const char* address : {"127.0.0.1", "::1", "[::1]", "[0:0::1%lo]"}) {
    CHECK(TlsPair(server, client, address).server.server_name() == "");
  }
  using namespace std::string_literals;
  for (const std::string& name : {""s, "."s, "\0"s, "localhost\0"s, "127.0.0.1\0x"s, ".localhost"s, "localhost.."s,
                                  "localhost:443"s, "[]"s, "[localhost]"s, "*"s, "a b"s, std::string(256, 'a')}) {
    const TlsPair pair(server, client, name);
    check_error(pair.client_error, TlsErrc::bad_server_name, "server name");
    CHECK(pair.to_client.unread.empty());
  }
}

TEST_CASE_FIXTURE(TlsWorld, "tls: versions before 1.2 are refused") {
  CHECK(SSL_CTX_get_min_proto_version(client.native_handle()) >= TLS1_2_VERSION);
  SSL_CTX_set_security_level(client.native_handle(), 0);
  SSL_CTX_set_min_proto_version(client.native_handle(), TLS1_VERSION);
  SSL_CTX_set_max_proto_version(client.native_handle(), TLS1_1_VERSION);
  const TlsPair pair(server, client);
  check_error(pair.server_error, TlsErrc::protocol, "unsupported protocol");
  CHECK(tls_alert(pair.client_error) == SSL_AD_PROTOCOL_VERSION);
}

TEST_CASE_FIXTURE(TlsWorld, "tls: plain text and an early end fail the handshake, on either side") {
  const auto check = [&](const std::string& received, bool has_ended, TlsErrc cause, const char* text) {
    Wire out;
    Wire in;
    in.has_ended = has_ended;
    in.unread = received;
    check_error(at_once(tls_accept(server, WireEnd{&in, &out})).error(), cause, text);
    in.unread = received;
    check_error(at_once(tls_connect(client, WireEnd{&in, &out}, "localhost")).error(), cause, text);
  };
  for (const char* text : {"GET / HTTP/1.1\r\n\r\n", "SSH-2.0-x\r\n", "?"})
    check(text, false, TlsErrc::not_tls, "plain text");
  for (const char* text : {"", "\x16\x03"}) check(text, true, TlsErrc::closed_in_handshake, "during the TLS handshake");
}

TEST_CASE_FIXTURE(TlsWorld, "tls: ALPN takes the server's first choice") {
  in_each_version([&](auto limit) {
    const TlsContext choosing = limit(server_with(certificate, {.alpn = {"h2", "http/1.1"}}));
    const auto offering = [&](const Strings& names) {
      return *TlsContext::client({.trusted = authority.file(), .alpn = names});
    };
    const TlsPair pair(choosing, offering({"other", "http/1.1", "h2"}));
    CHECK(pair.server.alpn() == "h2");
    CHECK(pair.client.alpn() == "h2");
    CHECK(TlsPair(choosing, client).server.alpn() == "");
    CHECK(TlsPair(server, offering({"h2"})).client.alpn() == "");
    const TlsPair refused(choosing, offering({"other"}));
    check_error(refused.server_error, TlsErrc::protocol, "no application protocol");
    CHECK(tls_alert(refused.client_error) == SSL_AD_NO_APPLICATION_PROTOCOL);
  });
  check_error(TlsContext::client({.alpn = {""}}).error(), TlsErrc::bad_alpn, "ALPN");
  check_error(TlsContext::client({.alpn = {std::string(256, 'a')}}).error(), TlsErrc::bad_alpn, "ALPN");
}

TEST_CASE_FIXTURE(TlsWorld, "tls: client certificates") {
  Authority stranger("stranger");
  in_each_version([&](auto limit) {
    const TlsContext strict = limit(server_with(certificate, {.trusted = authority.file()}));
    const TlsContext lenient =
        limit(server_with(certificate, {.trusted = authority.file(), .client_certificate_is_optional = true}));
    for (const TlsContext& asking : {strict, lenient}) {
      const TlsContext alice = client_with(authority.issue({.common_name = "alice"}));
      CHECK(!resumes(asking, alice));
      const TlsPair again(asking, alice);
      CHECK(again.server.is_resumed());
      CHECK(again.server.peer_subject() == "CN=alice");
      check_error(TlsPair(asking, client_with(stranger.issue())).server_error, TlsErrc::untrusted, "untrusted");
      check_error(TlsPair(asking, client_with(authority.issue({.ends_in = -9}))).server_error, TlsErrc::expired, "");
    }
    CHECK(!resumes(lenient, client));
    CHECK(TlsPair(lenient, client).server.peer_subject() == "");
    // The client now has a session without a certificate, which must not get it in.
    const TlsPair anonymous(strict, client);
    check_error(anonymous.server_error, TlsErrc::no_certificate, "no certificate");
    check_error(anonymous.client_error ? anonymous.client_error : read_now(anonymous.client).error(),
                TlsErrc::peer_alert, "alert");
  });
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a server picks the certificate for the name") {
  const std::vector more{authority.issue({.common_name = "wild", .names = "DNS:*.example.org"}),
                         authority.issue({.common_name = "exact", .names = "DNS:a.test,DNS:WWW.example.org"}),
                         authority.issue({.common_name = "late", .names = "DNS:a.test,DNS:localhost"}),
                         authority.issue({.common_name = "old.test", .names = ""})};
  in_each_version([&](auto limit) {
    const TlsContext hosting = limit(server_with(certificate, {.more_certificates = more}));
    const auto subject_for = [&](const char* name) { return TlsPair(hosting, client, name).client.peer_subject(); };
    CHECK(subject_for("mail.example.org") == "CN=wild");
    CHECK(subject_for("www.example.org") == "CN=exact");
    CHECK(subject_for("a.test") == "CN=exact");
    CHECK(subject_for("old.test") == "CN=old.test");
    CHECK(subject_for("localhost") == "CN=test");
    CHECK(subject_for("127.0.0.1") == "CN=test");
    CHECK((TlsPair(hosting, client, "a.b.example.org").client_error == TlsErrc::wrong_name));
  });
}

TEST_CASE_FIXTURE(TlsWorld, "tls: replacing certificates keeps connections and sessions") {
  const TlsContext forgetful = *TlsContext::client({.trusted = authority.file(), .resume_sessions = false});
  const TlsPair before(server, client);
  before.converse();
  const TlsCertificate renewed = authority.issue({.common_name = "renewed"});
  check_error(server.replace_certificates({renewed, {renewed.certificate_chain, certificate.private_key}}).error(),
              TlsErrc::key_mismatch, "");
  CHECK(TlsPair(server, forgetful).client.peer_subject() == "CN=test");
  CHECK(server.replace_certificates({renewed}));
  CHECK(!resumes(server, forgetful));
  CHECK(!resumes(server, forgetful));
  CHECK(TlsPair(server, forgetful).client.peer_subject() == "CN=renewed");
  CHECK(resumes(server, client));
  before.converse();
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a session is resumed only for its own name and its own server") {
  const TlsCertificate both = authority.issue({.names = "DNS:localhost,DNS:other"});
  in_each_version([&](auto limit) {
    const TlsContext first = limit(server_with(both));
    CHECK(!resumes(first, client));
    CHECK(resumes(first, client));
    CHECK(resumes(first, client));
    CHECK(TlsPair(first, client).server.server_name() == "localhost");
    CHECK(!resumes(first, client, "other"));
    CHECK((TlsPair(first, client, "unlisted").client_error == TlsErrc::wrong_name));
    CHECK(!resumes(limit(server_with(both)), client));

    // This client offers the session of "localhost", but asks for another name.
    const TlsContext confused = *TlsContext::client({.trusted = authority.file()});
    CHECK(!resumes(first, confused));
    SSL_CTX_set_info_callback(confused.native_handle(), [](const SSL* ssl, int where, int) {
      if (where == SSL_CB_HANDSHAKE_START) SSL_set_tlsext_host_name(const_cast<SSL*>(ssl), "other");
    });
    CHECK(!resumes(first, confused));
  });
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a session is not resumed once the peer's certificate has expired") {
  // Verifying at a past time makes a session whose certificate has expired since.
  const auto verify_at = [](const TlsContext& context, long seconds) {
    X509_VERIFY_PARAM_set_time(SSL_CTX_get0_param(context.native_handle()), std::time(nullptr) + seconds);
  };
  const TlsCertificate lapsed = authority.issue({.ends_in = -600});
  in_each_version([&](auto limit) {
    const TlsContext stale_server = limit(server_with(lapsed));
    verify_at(client, -1000);
    CHECK(!resumes(stale_server, client));
    verify_at(client, 0);
    CHECK((TlsPair(stale_server, client).client_error == TlsErrc::expired));

    const TlsContext asking = limit(server_with(certificate, {.trusted = authority.file()}));
    const TlsContext stale_client = client_with(lapsed);
    verify_at(asking, -1000);
    CHECK(!resumes(asking, stale_client));
    verify_at(asking, 0);
    CHECK((TlsPair(asking, stale_client).server_error == TlsErrc::expired));
  });
}

TEST_CASE_FIXTURE(TlsWorld, "tls: misuse") {
  Wire wire;
  CHECK_MISUSE(static_cast<void>(at_once(tls_accept(client, WireEnd{&wire, &wire}))), "TlsContext::server");
  CHECK_MISUSE(static_cast<void>(at_once(tls_connect(server, WireEnd{&wire, &wire}, "a"))), "TlsContext::client");
  CHECK_MISUSE(static_cast<void>(client.replace_certificates({certificate})), "is for servers");
  CHECK_MISUSE(static_cast<void>(server.replace_certificates({})), "at least one");
  CHECK_MISUSE(server_with(certificate, {.client_certificate_is_optional = true}), "trusted");
  CHECK_MISUSE(static_cast<void>(TlsStream<WireEnd>().write("a")), "empty");
  CHECK_MISUSE(TlsStream<WireEnd>().stream(), "empty");
  CHECK_MISUSE(static_cast<void>(at_once(TlsPair(server, client).client.read({}))), "empty buffer");
}

TEST_CASE_FIXTURE(TlsWorld, "tls: a client refuses an anonymous server, whatever ciphers are allowed") {
  SSL_CTX_set_max_proto_version(server.native_handle(), TLS1_2_VERSION);
  REQUIRE(SSL_CTX_set_cipher_list(server.native_handle(), "aNULL:@SECLEVEL=0") == 1);
  REQUIRE(SSL_CTX_set_cipher_list(client.native_handle(), "ALL:@SECLEVEL=0") == 1);
  for (int attempt = 0; attempt < 2; ++attempt) {
    const TlsPair pair(server, client);
    check_error(pair.client_error, TlsErrc::no_certificate, "no certificate");
    CHECK(!pair.server.is_resumed());
  }
}

}  // namespace
}  // namespace rouse::test
