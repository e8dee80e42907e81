// Session resumption. A resumed handshake verifies no certificate, so a session is only ever used for the server name
// that it was made for, by the context that made it, and until the peer's certificate expires.
//
// A server stores nothing: its sessions travel in tickets.
#pragma once

#include <array>
#include <memory>
#include <string>

#include <rouse/detail/core/spin_lock.hpp>

#include "tls/openssl.hpp"

namespace rouse::detail {

/// Makes a server ignore a ticket once the client's certificate in it has expired.
void check_tickets_for_expiry(SSL_CTX* context);

/// Makes a server's connection resume only the sessions of this name. By itself OpenSSL resumes across names.
bool bind_sessions_to_name(SSL* ssl, const std::string& server_name) noexcept;

/// A client's latest session for each server name. Any thread may use it. A name has one slot, which it may have to
/// share with other names, so the cache is bounded and has no common lock.
class SessionCache {
 public:
  void store(const std::string& server_name, const SSL_SESSION* session);
  /// Makes `ssl` offer the name's session, if there is one.
  void offer(const std::string& server_name, SSL* ssl);
  void forget(const std::string& server_name) noexcept;

 private:
  /// OpenSSL changes a session that a connection uses, so the cache and each connection have copies of their own.
  struct Entry {
    std::string server_name;
    OpenSslPtr<SSL_SESSION> session;
  };
  struct Slot {
    SpinLock lock;
    std::shared_ptr<const Entry> entry;
  };

  Slot& slot_of(const std::string& server_name) noexcept;

  std::array<Slot, 1024> slots_;
};

}  // namespace rouse::detail
