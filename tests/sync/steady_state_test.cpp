// Once the memory pool is warm, no wait, wake, send or timer calls the allocator.
#include <array>
#include <memory>
#include <optional>
#include <utility>

#include <rouse/rouse.hpp>

#include "support/allocations.hpp"
#include "support/scale.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

struct Question {
  std::array<int, 20> numbers;
  OneshotSender<int> reply;
};

Task<> answer_questions(Receiver<Question> questions) {
  for (;;) {
    std::optional<Question> question = co_await questions.recv();
    if (!question) co_return;
    question->reply.send(question->numbers.front()).value();
  }
}

template <class T>
Task<> follow_broadcast(BroadcastReceiver<T> news, Mutex<int>& heard) {
  for (;;) {
    const Result<T> message = co_await news.recv();
    if (!message) co_return;
    const auto guard = co_await heard.lock();
    co_await yield_now();
    ++*guard;
  }
}

/// A broadcast's deque reuses its blocks only once it has gone through one, and libc++'s blocks take 4 kB.
constexpr int warm_up_rounds = 400;

Task<std::size_t> count_allocations_when_warm(Mutex<int>& heard, int rounds, int followers) {
  using Boxed = std::shared_ptr<int>;
  auto questions = channel<Question>(1);
  spawn(answer_questions(std::move(questions.second)));
  const BroadcastSender<int> plain = broadcast<int>(1024).first;
  const BroadcastSender<Boxed> boxed = broadcast<Boxed>(1024).first;
  for (int i = 0; i < followers; ++i) {
    spawn(follow_broadcast(plain.subscribe(), heard));
    spawn(follow_broadcast(boxed.subscribe(), heard));
  }
  std::size_t before = 0;
  for (int round = -warm_up_rounds; round < rounds; ++round) {
    if (round == 0) before = allocations_on_this_thread();
    auto reply = oneshot<int>();
    Question question{{round}, std::move(reply.first)};
    (co_await questions.first.send(std::move(question))).value();
    const int answer = (co_await timeout(1h, std::move(reply.second))).value();
    plain.send(answer).value();
    boxed.send(nullptr).value();
    co_await sleep(1us);
  }
  co_return allocations_on_this_thread() - before;
}

TEST_CASE("requests, broadcasts to many receivers, contended locks and timers allocate nothing once they are warm" *
          doctest::skip(under_asan)) {  // The pool is bypassed there.
  constexpr int rounds = 100;
  constexpr int followers = 70;
  Mutex<int> heard(0);
  Runtime runtime({.workers = 1});
  CHECK(runtime.block_on(count_allocations_when_warm(heard, rounds, followers)) == 0);
  runtime.run();
  CHECK(*heard.try_lock().value() == (warm_up_rounds + rounds) * 2 * followers);
}

}  // namespace
}  // namespace rouse::test
