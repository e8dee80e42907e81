// libcurl's transfers as futures. Link with the library rouse-curl.
#pragma once

#include <curl/curl.h>

#include <concepts>
#include <memory>
#include <system_error>
#include <vector>

#include <rouse/detail/curl/perform.hpp>

namespace rouse {

/// The error code that a failed transfer gives. Its `value()` is `code`, and its `message()` is libcurl's text.
/// `CURLE_OPERATION_TIMEDOUT` also equals `std::errc::timed_out`.
std::error_code curl_error(CURLcode code) noexcept;

/// An option of `curl_multi_setopt` that takes a number, such as `CURLMOPT_MAX_HOST_CONNECTIONS`.
struct CurlOption {
  CURLMoption name;
  long value;
};

/// Runs libcurl's transfers without blocking, on one pool of connections. Any number of tasks may use a `Curl` at once,
/// if they belong to one runtime. Copies share the pool, which closes when the last copy and the last future of
/// `perform` are gone.
///
/// While there are transfers, a task named "curl" drives them all, and calls their callbacks one at a time. So a
/// callback must not block. It must not throw either: libcurl cannot recover from that, so the program ends. A callback
/// may call `resume`, spawn tasks and cancel tasks.
class Curl {
 public:
  /// Makes a pool of connections, and needs no runtime. It calls `curl_global_init`, and never undoes that.
  ///
  /// Errors: throws `std::invalid_argument` for an option that libcurl refuses or that takes no number, and
  /// `std::system_error` if a resource is lacking.
  explicit Curl(const std::vector<CurlOption>& options);
  Curl() : Curl(std::vector<CurlOption>()) {}
  // A move copies, so that no `Curl` is ever empty.
  Curl(const Curl&) = default;
  Curl& operator=(const Curl&) = default;

  /// A future of `Result<void>`, which does what `curl_easy_perform` does. The transfer begins at the first poll, and
  /// goes on whether or not the future is polled again. Until the future has ended, leave `easy` alone, and keep it and
  /// its buffers alive. None of its options is changed.
  ///
  /// Errors: `curl_error(code)` if the transfer fails, or the system's if its sockets cannot be watched. Throws
  /// `UsageError` if `easy` is null. The first poll throws `UsageError` outside a runtime, in a simulation, inside a
  /// callback, if this `Curl` is performing `easy` already, and if it has transfers of another runtime.
  ///
  /// Cancel safety: once the future has been drained or destroyed, libcurl has let go of `easy`, which can be used
  /// again. The server may have got any part of the request, and the callbacks any part of the response. The removal
  /// may itself call the transfer's callbacks, on the thread that cancels. If libcurl is running on another thread, the
  /// drain or the destructor waits until it returns. Destroying a running transfer inside a callback ends the program.
  ///
  /// Needs draining: yes, if libcurl is running on another thread at that moment.
  detail::Perform perform(CURL* easy) const;

  /// Unpauses a transfer that one of its callbacks has paused. Use this instead of `curl_easy_pause`, which is not
  /// thread-safe. Any thread may call `resume`, even before the callback that pauses has returned. It calls no callback
  /// itself, and does nothing if `easy` is not being performed.
  void resume(CURL* easy) const noexcept;

 private:
  std::shared_ptr<detail::CurlTransfers> transfers_;
};

}  // namespace rouse

/// Allows `result.error() == CURLE_COULDNT_CONNECT`. A program that has made `CURLcode` an error code of its own keeps
/// its own comparison, and compares with `rouse::curl_error(code)`.
template <std::same_as<CURLcode> Code>
  requires(!std::is_error_code_enum_v<Code>)
bool operator==(const std::error_code& error, Code code) noexcept {
  return code == CURLE_OK ? !error : error == rouse::curl_error(code);
}
