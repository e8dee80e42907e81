// rouse inside GLib's main loop, as in a GTK or GStreamer program: GLib watches one descriptor, and calls `run_ready`.
#include <glib-unix.h>
#include <glib.h>

#include <chrono>
#include <string>
#include <utility>

#include <rouse/rouse.hpp>

#include "expect.hpp"
#include "guest.hpp"

namespace {

using namespace std::chrono_literals;

gboolean run_tasks(gint, GIOCondition, gpointer local) {
  static_cast<rouse::LocalRuntime*>(local)->run_ready(2ms);
  return G_SOURCE_CONTINUE;
}

struct Keyboard {
  rouse::Sender<std::string> typed;
  int presses = 0;
};

/// A callback of the host's own, which hands its events to a task.
gboolean press_key(gpointer data) {
  auto& keyboard = *static_cast<Keyboard*>(data);
  keyboard.typed.try_send(std::to_string(++keyboard.presses)).value();
  if (keyboard.presses < 3) return G_SOURCE_CONTINUE;
  keyboard.typed = {};
  return G_SOURCE_REMOVE;
}

}  // namespace

int main() {
  Window window;
  rouse::LocalRuntime local;
  GMainLoop* loop = g_main_loop_new(nullptr, FALSE);
  const guint watch = g_unix_fd_add(local.fd(), G_IO_IN, run_tasks, &local);

  auto [sender, receiver] = rouse::channel<std::string>(8);
  Keyboard keyboard{.typed = std::move(sender)};
  g_timeout_add(2, press_key, &keyboard);

  rouse::JoinHandle<> shown = local.spawn(show_words(std::move(receiver), window));
  shown.on_done([loop] { g_main_loop_quit(loop); });
  g_main_loop_run(loop);
  shown.take();
  expect(window.text == "123", "GLib's events have gone through a channel, a socket and two tasks");

  g_source_remove(watch);  // The descriptor closes with the runtime.
  g_main_loop_unref(loop);
}
