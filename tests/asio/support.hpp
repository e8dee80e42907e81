#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <thread>
#include <vector>

#include <rouse/asio.hpp>
#include <rouse/rouse.hpp>

#include "support/loopback.hpp"
#include "support/resting.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {

namespace net = boost::asio;
using AsioError = boost::system::error_code;

/// An `io_context` that runs on threads of its own, for as long as this object lives.
class RunningContext {
 public:
  explicit RunningContext(int threads) {
    for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { context.run(); });
  }
  ~RunningContext() { context.stop(); }

  net::io_context context;

 private:
  net::executor_work_guard<net::io_context::executor_type> work_ = net::make_work_guard(context);
  std::vector<std::jthread> threads_;
};

/// Runs `test()` on runtimes of several sizes, on a local one, and in `seeds` simulations.
inline void on_runtimes_and_simulated(const std::function<Task<>()>& test, std::uint64_t seeds = 20) {
  on_each_runtime([&](Runtime& runtime) { runtime.block_on(test()); });
  LocalRuntime().block_on(test());
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    simulate(seed, test(), {.spurious_polls = true, .network = {.window = 4096}});
  }
}

}  // namespace rouse::test
