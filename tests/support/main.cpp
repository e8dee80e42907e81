// The entry point of every doctest program, with a watchdog that turns a hang into a failure.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "support/child_process.hpp"
#include "support/scale.hpp"
#include "thread/threads.hpp"

namespace {

/// Counts ticks instead of reading a clock, so time for which the process was stopped does not count towards a case's
/// limit.
void abort_on_hang(const std::atomic<const doctest::TestCaseData*>& running) {
  const doctest::TestCaseData* last_seen = nullptr;
  for (unsigned seconds = 0; seconds < rouse::test::seconds_before_a_hang; ++seconds) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    if (std::exchange(last_seen, running.load()) != last_seen) seconds = 0;
  }
  std::fprintf(stderr, "HANG: no end after %u s of: %s\n", rouse::test::seconds_before_a_hang,
               last_seen ? last_seen->m_name : "the program's start or exit");
  std::abort();
}

class Watchdog final : public doctest::IReporter {
 public:
  explicit Watchdog(const doctest::ContextOptions&) {}

  void test_run_start() override {
    rouse::detail::start_service_thread([] { abort_on_hang(running); }).detach();
  }
  void test_case_start(const doctest::TestCaseData& test) override { running = &test; }
  void test_case_end(const doctest::CurrentTestCaseStats&) override { running = nullptr; }

  void report_query(const doctest::QueryData&) override {}
  void test_run_end(const doctest::TestRunStats&) override {}
  void test_case_reenter(const doctest::TestCaseData&) override {}
  void test_case_exception(const doctest::TestCaseException&) override {}
  void subcase_start(const doctest::SubcaseSignature&) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData&) override {}
  void log_message(const doctest::MessageData&) override {}
  void test_case_skipped(const doctest::TestCaseData&) override {}

 private:
  static inline std::atomic<const doctest::TestCaseData*> running = nullptr;
};

REGISTER_LISTENER("watchdog", 0, Watchdog);

void fail_child(const doctest::AssertData& assertion) {
  if (!assertion.m_failed) return;
  std::fprintf(stderr, "%s:%d: failed: %s, with %s\n", assertion.m_file, assertion.m_line, assertion.m_expr,
               assertion.m_decomp.c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

int main(int argc, char** argv) {
  // These are RapidCheck's defaults. Set RC_PARAMS yourself to try other seeds or to replay a failure.
  setenv("RC_PARAMS", "seed=1 max_success=300 max_size=200", 0);  // NOLINT(concurrency-mt-unsafe)
  doctest::Context context(argc, argv);
  if (const rouse::test::ChildBody body = rouse::test::body_for_this_process(argc, argv)) {
    context.setAsDefaultForAssertsOutOfTestCases();
    context.setAssertHandler(fail_child);
    body();
    return EXIT_SUCCESS;
  }
  return context.run();
}
