// Weak senders, `reserve_many`, a watch's calls, permits, `OnceCell::set` and a `TaskSet`'s handles, with each
// allocation and thread start failing in turn.
#include <string>

#include "failures/faults.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults in weak senders, reserve_many and resubscribe") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    auto queue = channel<Census::Token>(3);
    const Sender<Census::Token> tx = queue.first.downgrade().upgrade().value();
    auto permits = (co_await tx.reserve_many(2)).value();
    permits.send(witness.borrowed.token()).value();
    tx.try_reserve_many(1)->send(witness.borrowed.token()).value();
    auto news = broadcast<std::string>(2);
    const auto late = news.second.resubscribe();
    news.first.send("").value();
    co_return tx.size() == 2 && tx.capacity() == 0 && late.len() == 1 && news.first.receiver_count() == 2;
  });
}

TEST_CASE("a send_modify that fails for want of memory changes nothing, and the next one works") {
  const std::string text(100, 'a');
  for_each_fault([&](FaultPlan plan) {
    auto setting = watch(text);
    const auto append = [&] { setting.first.send_modify([&](std::string& value) { value += text; }); };
    bool is_sent = false;
    const bool has_failed = call_with_faults(plan, [&] {
      append();
      return is_sent = true;
    });
    CHECK(setting.second.has_changed() == is_sent);
    if (!is_sent) append();
    CHECK(setting.second.get() == text + text);
    return has_failed;
  });
}

TEST_CASE("faults in wait_for, permits, OnceCell::set and a TaskSet's handles") {
  check_under_faults([](Witness& witness) -> Task<bool> {
    const std::string text(100, 'a');
    auto setting = watch(text);
    const Result<std::string> found =
        co_await setting.second.wait_for([](const std::string& value) { return !value.empty(); });
    OnceCell<std::string> cell;
    cell.set(*found).value();

    Semaphore semaphore(2);
    Semaphore::Permit permit = co_await semaphore.acquire(2);
    permit.merge(permit.split(1).value());
    semaphore.close();
    RwLock<> lock;
    const auto reading = (co_await lock.write()).downgrade();

    TaskSet<> set;
    const CancelHandle handle = set.spawn_with_handle([token = witness.detached.token()] { return sleep(1h); });
    const bool none_yet = !set.try_next();
    handle.cancel();
    co_return none_yet && *cell.get() == text&& permit.count() == 2;
  });
}

}  // namespace
}  // namespace rouse::test
