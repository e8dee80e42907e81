// The rouse code that both hosts run. It knows nothing of the loop around it.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <thread>

#include <rouse/rouse.hpp>

#include "expect.hpp"

/// The host's callbacks and the tasks share this without a lock, because all of them run on one thread.
struct Window {
  std::string text;
  std::thread::id thread = std::this_thread::get_id();
};

/// Sends each word that the host types over a socket.
inline rouse::Task<> send_words(rouse::Receiver<std::string> typed, rouse::SocketAddress address) {
  const rouse::TcpStream stream = (co_await rouse::TcpStream::connect(address)).value();
  for (;;) {
    const std::optional<std::string> word = co_await typed.recv();
    if (!word) co_return;
    (co_await stream.write_all(*word)).value();
  }
}

/// Shows in the window what comes back, until the host has dropped its end of `typed`.
inline rouse::Task<> show_words(rouse::Receiver<std::string> typed, Window& window) {
  const rouse::TcpListener listener = rouse::TcpListener::bind("127.0.0.1:0").value();
  rouse::JoinHandle<> sender = rouse::spawn(send_words(std::move(typed), listener.local_address()));
  const rouse::TcpStream stream = (co_await listener.accept()).value();
  for (std::array<char, 64> buffer{};;) {
    const std::size_t count = (co_await stream.read(buffer)).value();
    if (count == 0) break;
    window.text.append(buffer.data(), count);
  }
  co_await sender;

  co_await rouse::sleep(std::chrono::milliseconds(5));
  const std::thread::id other = co_await rouse::spawn_blocking(std::this_thread::get_id);
  expect(other != window.thread, "a blocking call does not hold up the host's thread");
  expect(std::this_thread::get_id() == window.thread, "the task is on the host's thread, even after a timer");
}
