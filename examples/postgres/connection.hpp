// libpq on `AsyncFd`. The same three steps fit any C library that has its own socket and non-blocking calls:
//
// 1. Call the library until it says that it would block, wait for its socket, and call it again.
// 2. Keep an `AsyncFd` only for one wait, since any call of the library may close the socket or open another.
// 3. If a cancellation leaves the library in the middle of something, put that right in a `finally`.
#pragma once

#include <libpq-fe.h>

#include <array>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <rouse/rouse.hpp>

namespace postgres {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Rows = std::unique_ptr<PGresult, decltype(&PQclear)>;

/// A connection runs one query at a time. It must stay where it is during a query. Failures are thrown as `Error`.
class Connection {
 public:
  /// libpq blocks to look up a host's name, so give it `hostaddr` or a Unix socket. It ignores `connect_timeout` here:
  /// use `rouse::timeout`.
  ///
  /// Cancel safety: a cancelled call closes its socket.
  static rouse::Task<Connection> open(std::string settings) {
    Connection opened(PQconnectStart(settings.c_str()));
    PGconn* const handle = opened.handle_.get();
    if (PQstatus(handle) == CONNECTION_BAD) opened.fail();
    for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = PQconnectPoll(handle)) {
      if (step == PGRES_POLLING_FAILED) opened.fail();
      const rouse::AsyncFd socket(PQsocket(handle));
      rouse::Task<rouse::Result<void>> ready = step == PGRES_POLLING_READING ? socket.readable() : socket.writable();
      (co_await std::move(ready)).value();
    }
    if (PQsetnonblocking(handle, 1) != 0) opened.fail();
    co_return std::move(opened);
  }

  /// Runs one statement, other than COPY. The parameters stand for $1, $2 and so on, and are never read as SQL.
  ///
  /// Cancel safety: the drain cancels the statement on the server, and waits until the connection is free again. The
  /// statement may have taken effect all the same, and a transaction around it may need a ROLLBACK. If the server does
  /// not answer within `patience`, the connection is closed.
  rouse::Task<Rows> query(std::string sql, std::vector<std::string> parameters = {}) {
    if (!handle_) throw Error("the connection has been closed");
    std::vector<const char*> values;
    values.reserve(parameters.size());
    for (const std::string& parameter : parameters) values.push_back(whole(parameter));
    const int count = static_cast<int>(values.size());
    if (PQsendQueryParams(handle_.get(), whole(sql), count, nullptr, values.data(), nullptr, nullptr, 0) == 0) fail();

    Rows rows = co_await rouse::finally(receive(), clean_up());
    if (PQresultStatus(rows.get()) == PGRES_FATAL_ERROR) throw Error(PQresultErrorMessage(rows.get()));
    co_return std::move(rows);
  }

 private:
  static constexpr std::chrono::seconds patience{10};
  static constexpr std::chrono::milliseconds between_cancels{100};

  explicit Connection(PGconn* handle) : handle_(handle, PQfinish) {}

  [[noreturn]] void fail() const { throw Error(PQerrorMessage(handle_.get())); }

  /// libpq would silently cut the text short at a NUL.
  static const char* whole(const std::string& text) {
    if (text.find('\0') != std::string::npos) throw Error("PostgreSQL's text cannot hold a NUL");
    return text.c_str();
  }

  /// Sends what is left of the query, and gives its first result once all have come. libpq keeps the state, so a second
  /// call goes on where a cancelled call has stopped.
  rouse::Task<Rows> receive() {
    for (Rows first(nullptr, PQclear);;) {
      const int unsent = PQflush(handle_.get());
      if (unsent < 0) fail();
      if (unsent > 0 || PQisBusy(handle_.get()) != 0) {
        co_await wait_for_socket(unsent > 0);
        if (PQconsumeInput(handle_.get()) == 0) fail();
        continue;
      }
      Rows next(PQgetResult(handle_.get()), PQclear);
      if (!next) co_return std::move(first);
      if (const auto status = PQresultStatus(next.get()); status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
        handle_.reset();  // libpq would give this result again and again
        throw Error("COPY is not supported, and has closed the connection");
      }
      if (!first) first = std::move(next);
    }
  }

  /// A client that is sending must read too, because the server may not read on until its own output has been taken.
  rouse::Task<> wait_for_socket(bool is_sending) const {
    const rouse::AsyncFd socket(PQsocket(handle_.get()));
    if (is_sending) {
      (co_await rouse::race(socket.readable(), socket.writable())).value();
    } else {
      (co_await socket.readable()).value();
    }
  }

  bool is_busy() const { return PQtransactionStatus(handle_.get()) == PQTRANS_ACTIVE; }

  rouse::Task<> clean_up() {
    if (!is_busy()) co_return;
    const rouse::Result<void> stopped = co_await rouse::timeout(patience, cancel_on_server());
    if (!stopped) handle_.reset();
  }

  /// The server ignores a request to cancel that overtakes the query, so the request is repeated.
  rouse::Task<> cancel_on_server() {
    while (is_busy()) {
      // PQcancel opens a connection of its own, and blocks. If it fails, the next round tries again.
      const std::shared_ptr<PGcancel> cancel(PQgetCancel(handle_.get()), PQfreeCancel);
      auto request = rouse::spawn_blocking(rouse::abandonable, [cancel] {
        std::array<char, 256> error{};
        PQcancel(cancel.get(), error.data(), error.size());
      });
      co_await request;
      static_cast<void>(co_await rouse::timeout(between_cancels, receive()));
    }
  }

  std::unique_ptr<PGconn, decltype(&PQfinish)> handle_;
};

}  // namespace postgres
