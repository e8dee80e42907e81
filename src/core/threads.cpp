#include "core/threads.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <string>
#include <utility>

namespace rouse::detail {
namespace {

constexpr std::size_t longest_thread_name = 15;

class SignalsBlocked {
 public:
  SignalsBlocked() noexcept {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

}  // namespace

void name_this_thread(std::string_view name, std::string_view suffix) {
  const std::string whole =
      std::string(name.substr(0, longest_thread_name - 1 - suffix.size())).append("-").append(suffix);
  pthread_setname_np(pthread_self(), whole.c_str());
}

std::thread start_service_thread(std::function<void()> body) {
  const SignalsBlocked inherited;
  return std::thread(std::move(body));
}

std::size_t thread_number() noexcept {
  static constinit std::atomic<std::size_t> threads_seen = 0;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::size_t number = 0;
  if (number == 0) [[unlikely]]
    number = ++threads_seen;
  return number;
}

unsigned fork_generation() noexcept {
  static constinit unsigned generation = 0;  // written only in a child, before it has a second thread
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

}  // namespace rouse::detail
