#include "tls/sessions.hpp"

#include <openssl/sha.h>

#include <mutex>

namespace rouse::detail {
namespace {

bool has_expired_peer(SSL_SESSION* session) noexcept {
  const X509* peer = SSL_SESSION_get0_peer(session);
  return peer != nullptr && X509_cmp_current_time(X509_get0_notAfter(peer)) <= 0;
}

SSL_TICKET_RETURN judge_ticket(SSL*, SSL_SESSION* session, const unsigned char*, std::size_t, SSL_TICKET_STATUS status,
                               void*) noexcept {
  const bool is_decrypted = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
  if (!is_decrypted || has_expired_peer(session)) return SSL_TICKET_RETURN_IGNORE_RENEW;
  return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

}  // namespace

void check_tickets_for_expiry(SSL_CTX* context) {
  SSL_CTX_set_session_ticket_cb(context, nullptr, judge_ticket, nullptr);
}

bool bind_sessions_to_name(SSL* ssl, const std::string& server_name) noexcept {
  // A name may be longer than a session ID context.
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  return SHA256(reinterpret_cast<const unsigned char*>(server_name.data()), server_name.size(), digest.data()) !=
             nullptr &&
         SSL_set_session_id_context(ssl, digest.data(), digest.size()) == 1;
}

SessionCache::Slot& SessionCache::slot_of(const std::string& server_name) noexcept {
  return slots_[std::hash<std::string>()(server_name) % slots_.size()];
}

void SessionCache::store(const std::string& server_name, const SSL_SESSION* session) {
  auto entry = std::make_shared<const Entry>(Entry{server_name, own_allocated(SSL_SESSION_dup(session))});
  Slot& slot = slot_of(server_name);
  const std::lock_guard guard(slot.lock);
  slot.entry.swap(entry);
}

void SessionCache::offer(const std::string& server_name, SSL* ssl) {
  Slot& slot = slot_of(server_name);
  std::unique_lock guard(slot.lock);
  const std::shared_ptr<const Entry> entry = slot.entry;
  guard.unlock();
  if (!entry || entry->server_name != server_name || has_expired_peer(entry->session.get())) return;
  check_allocated(SSL_set_session(ssl, own_allocated(SSL_SESSION_dup(entry->session.get())).get()) == 1);
}

void SessionCache::forget(const std::string& server_name) noexcept {
  std::shared_ptr<const Entry> old;
  Slot& slot = slot_of(server_name);
  const std::lock_guard guard(slot.lock);
  if (slot.entry && slot.entry->server_name == server_name) slot.entry.swap(old);
}

}  // namespace rouse::detail
