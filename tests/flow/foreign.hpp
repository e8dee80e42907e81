// A small coroutine library that knows nothing of rouse.
#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <functional>
#include <utility>

#include "support/census.hpp"

namespace rouse::test::foreign {

/// A lazy coroutine that owns its frame, and transfers to its awaiter when it ends. An exception escapes to its
/// resumer.
class Lazy {
 public:
  struct promise_type {
    struct Final : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().awaiter;
      }
    };

    Lazy get_return_object() { return Lazy(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    Final final_suspend() noexcept { return {}; }
    void return_value(int number) noexcept { result = number; }
    void unhandled_exception() { throw; }

    std::coroutine_handle<> awaiter = std::noop_coroutine();
    int result = 0;
  };

  Lazy(Lazy&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Lazy() {
    if (handle_) handle_.destroy();
  }

  void start() { handle_.resume(); }
  bool is_done() const { return handle_.done(); }

  bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> awaiter) noexcept {
    handle_.promise().awaiter = awaiter;
    return handle_;
  }
  int await_resume() const noexcept { return handle_.promise().result; }

 private:
  explicit Lazy(std::coroutine_handle<promise_type> handle) noexcept : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

/// A coroutine that starts at once, and frees its own frame. Like many, its promise passes each operand through.
struct Detached {
  struct promise_type {
    Detached get_return_object() noexcept { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept { std::terminate(); }
    template <class A>
    A&& await_transform(A&& awaitable) noexcept {
      return std::forward<A>(awaitable);
    }
  };
};

/// An awaiter whose three calls a test supplies. They are type-erased so that the cases share their instantiations.
struct Scripted {
  bool await_ready() const { return ready(); }
  bool await_suspend(std::coroutine_handle<> handle) const { return suspend(handle); }
  int await_resume() const { return resume(); }

  std::function<bool()> ready = [] { return false; };
  std::function<bool(std::coroutine_handle<>)> suspend = [](std::coroutine_handle<>) { return false; };
  std::function<int()> resume = [] { return 7; };
  Census::Token token = {};
};

/// Holds one suspended coroutine for the test to resume or destroy, from any thread.
class Parking {
 public:
  Scripted awaiter(Census::Token token = {}) {
    const auto park = [this](std::coroutine_handle<> handle) {
      parked_ = handle.address();
      return true;
    };
    return {.suspend = park, .token = std::move(token)};
  }

  bool is_occupied() const { return parked_ != nullptr; }
  std::coroutine_handle<> take() { return std::coroutine_handle<>::from_address(parked_.exchange(nullptr)); }

 private:
  std::atomic<void*> parked_ = nullptr;
};

}  // namespace rouse::test::foreign
