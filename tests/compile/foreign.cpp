#include <coroutine>
#include <memory>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/flow/from_awaitable.hpp>
#include <rouse/flow/to_awaitable.hpp>

// Each expectation must stay on the line that it is about.
// clang-format off

struct Foreign {
  struct promise_type {
    Foreign get_return_object() noexcept { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept {}
  };
};

template <class Promise = void>
struct Awaiter {
  bool await_ready() const noexcept { return true; }
  void await_suspend(std::coroutine_handle<Promise>) const noexcept {}
  int await_resume() const noexcept { return *owned; }

  std::shared_ptr<int> owned;
};

rouse::Task<int> await_foreign(Awaiter<>& awaiter) {
  co_return co_await awaiter;  // expect: rouse::from_awaitable
  auto future = rouse::from_awaitable(Awaiter<Foreign::promise_type>());  // expect: needs its own library's promise type
  co_await rouse::from_awaitable(Awaiter<>{awaiter.owned});  // expect before g++ 13: the members of a temporary aggregate
  co_return co_await rouse::from_awaitable(awaiter);
}

Foreign await_handle(rouse::JoinHandle<int> handle) {
  co_await handle;  // expect first: to_awaitable|selected deleted operator
  co_await rouse::to_awaitable(std::move(handle));
}

// The operator that refuses futures must give way to one of the user's.
template <class T>
Awaiter<> operator co_await(const rouse::JoinHandle<T>&);

Foreign await_with_own_operator(rouse::JoinHandle<int> handle) { co_await handle; }
