// Readers, the reactor and a closer on one descriptor. If an event is forgotten, a reader waits for ever although
// there is data, which shows up as a deadlock.
#include "io/readiness.hpp"

#include "futures.hpp"

namespace rouse::model {
namespace {

class SharedSocket final : public Model {
 public:
  void thread(unsigned index) override {
    if (index < reader_count) read_until_closed(index > 0);
    if (index == reader_count) send_and_notify();
    if (index == reader_count + 1 && closes_early_) close();
  }

  void verify() override { check(closes_early_ || received_ == byte_count, "every byte is read"); }

 private:
  static constexpr unsigned reader_count = 2;
  static constexpr unsigned byte_count = 3;
  static constexpr unsigned buffer_size = 2;

  struct Read {
    ~Read() { socket.readiness_.withdraw(detail::Direction::in, waiter); }
    Poll<Result<std::size_t>> poll(Context& cx) {
      const auto attempt = [&](auto call) {
        return socket.readiness_.attempt(detail::Direction::in, waiter, cx.waker(), call);
      };
      if (only_checks) return attempt([this] { return socket.check_ready(); });
      return attempt([this] { return socket.receive(); });
    }

    SharedSocket& socket;
    bool only_checks = false;
    detail::Waiter waiter = {};
  };

  void read_until_closed(bool may_cancel) {
    while (const auto count = maybe() ? run(Read{*this}, may_cancel) : wait_and_try(may_cancel)) {
      if (!*count) return check(count->error() == Errc::closed, "a read fails only once the socket is closed");
      received_ += **count;
      if (received_ == byte_count) close();
    }
  }

  /// `readable` and then `try_read`. A read that would block counts as one of 0 bytes.
  std::optional<Result<std::size_t>> wait_and_try(bool may_cancel) {
    if (maybe()) {
      const auto waited = run(Read{*this, true}, may_cancel);
      if (!waited || !*waited) return waited;
    }
    const Result<std::size_t> count = readiness_.try_once(detail::Direction::in, [this] { return receive(); });
    return count.error().value() == EAGAIN ? std::size_t{0} : count;
  }

  detail::CheckResult check_ready() const {
    const bool is_ready = in_kernel_ > 0;
    dawdle();
    return is_ready ? 0 : -EAGAIN;
  }

  detail::CallResult receive() {
    const std::size_t count = std::min(in_kernel_, buffer_size);
    in_kernel_ -= count;
    const bool is_drained = is_tcp_ && in_kernel_ == 0;
    dawdle();
    check(is_open_, "no call is under way when the descriptor is given up");
    if (count == 0) return -EAGAIN;
    return {static_cast<detail::Raw>(count), is_drained};
  }

  void send_and_notify() {
    for (unsigned sent = 0; sent < byte_count; ++sent) {
      dawdle(8);
      ++in_kernel_;
      // One event may stand for several arrivals.
      if (sent + 1 == byte_count || maybe()) readiness_.notify({.readable = true});
    }
  }

  void close() {
    dawdle(16);
    if (readiness_.close()) is_open_ = false;
  }

  const bool is_tcp_ = maybe();
  const bool closes_early_ = choose(4) == 0;
  detail::Readiness readiness_;
  detail::Plain<bool> is_open_ = true;
  unsigned in_kernel_ = 0;
  std::size_t received_ = 0;
};

}  // namespace
}  // namespace rouse::model

int main() {
  // The category is allocated on first use, which inside a schedule would look like a leak.
  rouse::error_category();
  return rouse::model::holds<rouse::model::SharedSocket>("readiness", 50'000) ? 0 : 1;
}
