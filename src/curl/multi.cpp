#include "curl/multi.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>

#include "curl/errors.hpp"

namespace rouse::detail {
namespace {

[[noreturn]] void end_for_exception(const char* what) noexcept {
  std::array<char, 1024> message{};
  std::snprintf(message.data(), message.size(),
                "a callback threw through libcurl, which cannot recover: catch the exception in the callback, and "
                "return an error. The exception: %s",
                what);
  fatal(message.data());
}

/// Makes a call that may reach the user's callbacks. After an exception, libcurl would believe for ever that it is
/// inside a callback, and would refuse to let go of any transfer.
template <class Call>
auto with_callbacks(Call call) noexcept {
  try {
    return call();
  } catch (const std::exception& exception) {
    end_for_exception(exception.what());
  } catch (...) {
    end_for_exception("not a std::exception");
  }
}

}  // namespace

CurlMulti::CurlMulti(const std::vector<CurlOption>& options) : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_.is_open()) throw std::system_error(last_error(), "Curl: epoll_create1");
  // No curl_global_cleanup() matches this call, since the user's handles and the resolver's threads may outlive us.
  if (const CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK) {
    throw std::system_error(curl_error(code), "curl_global_init");
  }
  handle_.reset(curl_multi_init());
  if (!handle_) throw std::system_error(curl_error(CURLE_FAILED_INIT), "curl_multi_init");
  for (const auto& [name, value] : options) {
    // An option's number says which type it takes.
    if (name >= CURLOPTTYPE_OBJECTPOINT || curl_multi_setopt(handle_.get(), name, value) != CURLM_OK) {
      throw std::invalid_argument("Curl: libcurl has no multi option " + std::to_string(name) +
                                  " that takes the number " + std::to_string(value));
    }
  }
  curl_multi_setopt(handle_.get(), CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(handle_.get(), CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(handle_.get(), CURLMOPT_TIMERFUNCTION, on_timer);
  curl_multi_setopt(handle_.get(), CURLMOPT_TIMERDATA, this);
}

std::error_code CurlMulti::add(CURL* easy) noexcept {
  return curl_multi_error(curl_multi_add_handle(handle_.get(), easy));
}

void CurlMulti::remove(CURL* easy) noexcept {
  with_callbacks([&] { return curl_multi_remove_handle(handle_.get(), easy); });
}

std::error_code CurlMulti::resume(CURL* easy) noexcept {
  const CURLcode code = with_callbacks([&] { return curl_easy_pause(easy, CURLPAUSE_CONT); });
  // libcurl refuses a transfer that has no connection at present, and such a transfer is not paused.
  return curl_error(code == CURLE_BAD_FUNCTION_ARGUMENT ? CURLE_OK : code);
}

std::error_code CurlMulti::run() noexcept {
  if (deadline_ <= Clock::now()) {
    deadline_ = Clock::time_point::max();
    act(CURL_SOCKET_TIMEOUT, 0);
  }
  std::array<epoll_event, batch_size> events{};
  const int count = epoll_wait(epoll_.get(), events.data(), batch_size, 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const int socket = event.data.fd;
    // The event may be left over from an earlier socket with this number. So an error is passed on as readiness, and
    // libcurl's next read or write finds out whether it is real.
    constexpr std::uint32_t broken = EPOLLERR | EPOLLHUP;
    act(socket, ((event.events & (EPOLLIN | broken)) != 0 ? CURL_CSELECT_IN : 0) |
                    ((event.events & (EPOLLOUT | broken)) != 0 ? CURL_CSELECT_OUT : 0));
    if (const auto still = wanted_.find(socket); still != wanted_.end()) control(EPOLL_CTL_MOD, socket, still->second);
  }
  return std::exchange(failure_, {});
}

std::optional<CurlMulti::Finished> CurlMulti::next_finished() noexcept {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(handle_.get(), &left)) {
    if (message->msg == CURLMSG_DONE) return Finished{message->easy_handle, curl_error(message->data.result)};
  }
  return std::nullopt;
}

void CurlMulti::act(curl_socket_t socket, int events) noexcept {
  int running = 0;
  const CURLMcode code =
      with_callbacks([&] { return curl_multi_socket_action(handle_.get(), socket, events, &running); });
  if (code != CURLM_OK) failure_ = curl_multi_error(code);
}

// libcurl is never told of a failure, because it would stop calling back without ending its transfers.
int CurlMulti::on_socket(CURL*, curl_socket_t socket, int what, void* self, void*) noexcept {
  CurlMulti& multi = *static_cast<CurlMulti*>(self);
  if (what == CURL_POLL_REMOVE || what == CURL_POLL_NONE) {
    multi.wanted_.erase(socket);
    multi.control(EPOLL_CTL_DEL, socket, 0);
    return 0;
  }
  const std::uint32_t events = ((what & CURL_POLL_IN) != 0 ? std::uint32_t{EPOLLIN} : 0) |
                               ((what & CURL_POLL_OUT) != 0 ? std::uint32_t{EPOLLOUT} : 0);
  if (const std::error_code error = multi.watch(socket, events)) multi.failure_ = error;
  return 0;
}

int CurlMulti::on_timer(CURLM*, long milliseconds, void* self) noexcept {
  static_cast<CurlMulti*>(self)->deadline_ =
      milliseconds < 0 ? Clock::time_point::max()
                       : Duration(std::chrono::milliseconds(milliseconds)).after(Clock::now());
  return 0;
}

std::error_code CurlMulti::watch(int socket, std::uint32_t events) noexcept {
  try {
    wanted_[socket] = events;
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
  // Only the kernel knows whether the number still stands for the socket that was added.
  if (control(EPOLL_CTL_MOD, socket, events) || control(EPOLL_CTL_ADD, socket, events)) return {};
  return errno == ENOSPC ? Errc::too_many_watches : last_error();
}

// A socket that was closed before its removal stays in the set for as long as a copy of it is open, as in a child
// process, and can no longer be removed. With EPOLLONESHOT it reports one event at most, instead of for ever.
bool CurlMulti::control(int operation, int socket, std::uint32_t events) noexcept {
  epoll_event interest{.events = events | EPOLLONESHOT, .data = {.fd = socket}};
  return epoll_ctl(epoll_.get(), operation, socket, &interest) == 0;
}

}  // namespace rouse::detail
