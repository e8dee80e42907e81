// rouse inside libuv's loop: libuv watches one descriptor, and calls `run_ready`.
#include <uv.h>

#include <chrono>
#include <string>
#include <utility>

#include <rouse/rouse.hpp>

#include "expect.hpp"
#include "guest.hpp"

namespace {

using namespace std::chrono_literals;

void run_tasks(uv_poll_t* watch, int, int) { static_cast<rouse::LocalRuntime*>(watch->data)->run_ready(2ms); }

struct Keyboard {
  rouse::Sender<std::string> typed;
  int presses = 0;
};

/// A callback of the host's own, which hands its events to a task.
void press_key(uv_timer_t* timer) {
  auto& keyboard = *static_cast<Keyboard*>(timer->data);
  keyboard.typed.try_send(std::to_string(++keyboard.presses)).value();
  if (keyboard.presses < 3) return;
  keyboard.typed = {};
  uv_close(reinterpret_cast<uv_handle_t*>(timer), nullptr);
}

}  // namespace

int main() {
  Window window;
  rouse::LocalRuntime local;
  uv_loop_t* loop = uv_default_loop();
  uv_poll_t watch{};
  expect(uv_poll_init(loop, &watch, local.fd()) == 0, "libuv can watch the runtime's descriptor");
  watch.data = &local;
  uv_poll_start(&watch, UV_READABLE, run_tasks);

  auto [sender, receiver] = rouse::channel<std::string>(8);
  Keyboard keyboard{.typed = std::move(sender)};
  uv_timer_t timer{};
  uv_timer_init(loop, &timer);
  timer.data = &keyboard;
  uv_timer_start(&timer, press_key, 2, 2);

  // libuv's loop ends when its last handle is closed. The watch must end before the runtime closes the descriptor.
  rouse::JoinHandle<> shown = local.spawn(show_words(std::move(receiver), window));
  shown.on_done([&] { uv_close(reinterpret_cast<uv_handle_t*>(&watch), nullptr); });
  uv_run(loop, UV_RUN_DEFAULT);
  shown.take();
  expect(window.text == "123", "libuv's events have gone through a channel, a socket and two tasks");
  expect(uv_loop_close(loop) == 0, "no handle is left open");
}
