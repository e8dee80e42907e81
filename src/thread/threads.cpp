#include "thread/threads.hpp"

#include <pthread.h>

#include <array>
#include <chrono>
#include <csignal>
#include <utility>

#include "thread/exit.hpp"

namespace rouse::detail {
namespace {

constexpr std::size_t longest_thread_name = 15;

constinit thread_local const RunElsewhere* start_delegate = nullptr;

/// Fault signals stay unblocked, because the kernel answers a fault whose signal is blocked by killing the process,
/// without calling the program's handler.
sigset_t all_signals_but_faults() noexcept {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&signals, fault);
  return signals;
}

class SignalsBlocked {
 public:
  SignalsBlocked() noexcept {
    const sigset_t signals = all_signals_but_faults();
    pthread_sigmask(SIG_SETMASK, &signals, &saved_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

std::thread start_thread_blocking(const sigset_t& signals, const ThreadSettings& settings, std::function<void()> body) {
  std::thread started;
  const auto start = [&] {
    const SignalsBlocked until_it_has_its_own_mask;
    started = std::thread([signals, settings, body = std::move(body)] {
      settings.adopt();
      pthread_sigmask(SIG_SETMASK, &signals, nullptr);
      const auto noticing_exit = notice_exit();
      body();
      ThreadSettings::forget();
    });
  };
  start_at_original_priority(std::cref(start));
  return started;
}

}  // namespace

void name_this_thread(std::string_view name, std::string_view suffix) noexcept {
  std::array<char, longest_thread_name + 1> whole{};
  const std::size_t length = name.copy(whole.data(), longest_thread_name - 1 - suffix.size());
  whole[length] = '-';
  suffix.copy(&whole[length + 1], suffix.size());
  pthread_setname_np(pthread_self(), whole.data());
}

std::thread start_thread(const ThreadSettings& settings, std::function<void()> body) {
  return start_thread_blocking(settings.blocked_signals, settings, std::move(body));
}

std::thread start_service_thread(std::function<void()> body, const ThreadSettings& settings) {
  return start_thread_blocking(all_signals_but_faults(), settings, std::move(body));
}

void start_threads_through(const RunElsewhere* delegate) noexcept { start_delegate = delegate; }

void start_at_original_priority(const std::function<void()>& start) {
  start_delegate && *start_delegate ? (*start_delegate)(start) : start();
}

void join_thread(std::thread& thread, WakeTime deadline) noexcept {
  using namespace std::chrono;
  if (!thread.joinable()) return;
  if (!deadline) return thread.join();
  if (thread.get_id() == std::this_thread::get_id()) return;
  // ThreadSanitizer knows only the form that takes the wall clock's time.
  const nanoseconds until = system_clock::now().time_since_epoch() + (*deadline - steady_clock::now());
  const timespec native{.tv_sec = until / 1s, .tv_nsec = (until % 1s).count()};
  pthread_timedjoin_np(thread.native_handle(), nullptr, &native);
}

}  // namespace rouse::detail
