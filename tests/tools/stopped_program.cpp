// The program that gdb.sh debugs. That script finds line numbers by the trailing comments below.
#include <csignal>
#include <thread>

#include <rouse/rouse.hpp>

namespace {

using namespace std::chrono_literals;

rouse::Task<> nap() {
  co_await rouse::sleep(1h);  // naps
}

rouse::Task<> nested(rouse::Event& never) {
  co_await rouse::scope([&](rouse::Scope& children) -> rouse::Task<> {
    for (int i = 0; i < 20; ++i) children.spawn(nap());
    co_await rouse::join(rouse::timeout(1h, never.wait()), nap());  // joins
  });
}

[[gnu::noinline]] void inside_a_fiber() {
  std::raise(SIGTRAP);
  rouse::wait(rouse::yield_now());
}

}  // namespace

int main() {
  rouse::Event never;
  rouse::Runtime runtime({.workers = 1});
  const rouse::Group batch = runtime.group({.name = "batch"});
  runtime.spawn(nested(never), {.name = "two\nlines", .group = batch});
  runtime.spawn(rouse::fiber([&] {
    rouse::wait(never.wait());  // waits
  }));
  while (runtime.metrics().timers < 22) std::this_thread::yield();
  runtime.block_on(rouse::fiber(inside_a_fiber));
}
