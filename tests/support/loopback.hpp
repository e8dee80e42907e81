// Sockets for tests.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <string>
#include <utility>

#include <rouse/io/tcp.hpp>
#include <rouse/runtime/runtime.hpp>
#include <rouse/time/timeout.hpp>

namespace rouse::test {

struct Connection {
  TcpStream client;
  TcpStream server;
};

/// Returns a connection whose ends are both registered with the current runtime.
inline Task<Connection> connect_pair(std::string where = "127.0.0.1:0") {
  const TcpListener listener = *TcpListener::bind(where);
  Connection ends;
  ends.client = *co_await TcpStream::connect(listener.local_address());
  ends.server = *co_await listener.accept();
  std::array<char, 1> nothing{};
  static_cast<void>(co_await timeout(std::chrono::seconds(0), ends.server.read(nothing)));
  co_return std::move(ends);
}

template <Readable S>
Task<std::string> read_to_end(S& stream) {
  std::string text;
  for (std::array<char, 4096> buffer{};;) {
    const std::size_t count = *co_await read_some(stream, buffer);
    if (count == 0) co_return text;
    text.append(buffer.data(), count);
  }
}

/// Returns text that never repeats, so that a comparison finds a lost, doubled or misplaced piece.
inline std::string numbered_text(std::size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size()) + ' ';
  text.resize(size);
  return text;
}

inline void reset_connection(const TcpStream& stream) {
  const struct linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(stream.native_handle(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  stream.close();
}

/// Blocks this thread in poll(2), so the reactor plays no part.
inline void block_until_kernel_reports(int fd, short events) {
  pollfd question{fd, events, 0};
  while (::poll(&question, 1, -1) != 1) {
  }
}

inline bool has_ipv6() { return TcpListener::bind("[::1]:0").has_value(); }

}  // namespace rouse::test
