// The only file that includes Relacy.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <new>
#include <string>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/atomics.hpp>

#include "model.hpp"
#include "thread/thread_context.cpp"  // NOLINT(bugprone-suspicious-include): built here with the model's atomics

// relacy.hpp is left out, since it redefines `new`, `delete` and the memory orders. context.hpp must come first.
#include <relacy/context.hpp>

#include <relacy/atomic.hpp>
#include <relacy/atomic_fence.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/semaphore.hpp>
#include <relacy/var.hpp>

namespace rouse::model {
namespace {

using RelacyAtomic = rl::atomic<Bits>;
using RelacyPlain = rl::var<Bits>;
static_assert(sizeof(RelacyAtomic) <= sizeof(Storage) && sizeof(RelacyPlain) <= sizeof(Storage));

// Relacy's allocation functions are inline. Taking their addresses emits them, so that they serve the whole program.
[[gnu::used]] void* (*const emit_new)(std::size_t) = operator new;
[[gnu::used]] void (*const emit_delete)(void*) = operator delete;

/// A schedule with more chances to switch threads than this is a livelock.
constexpr unsigned most_switches = 20'000;
/// A schedule switches threads at every step, or about every 2nd, 4th, 8th or 16th. Relacy alone would always do the
/// first, and so almost never hold one thread still while another goes a long way.
constexpr unsigned stride_choices = 5;

std::unique_ptr<Model> (*make_model)() = nullptr;
unsigned stride = 1;
std::chrono::steady_clock::time_point clock_reading;

struct Suite : rl::test_suite<Suite, most_threads> {
  void before() {
    stride = 1U << choose(stride_choices);
    clock_reading = {};
    detail::tls_context = {};
    model = make_model();
  }
  void thread(unsigned index) const { model->thread(index); }
  void after() const { model->verify(); }

  std::unique_ptr<Model> model;
};

/// Relacy's threads are fibers on one real thread, so each keeps its thread context on its stack while others run.
detail::Override<detail::ThreadContext> put_context_aside() { return {detail::tls_context, {}}; }

void let_others_run() {
  const auto context = put_context_aside();
  rl::ctx().sched();
}

/// One indivisible step of a thread. Other threads may run just before it.
rl::preemption_disabler step() {
  if (choose(stride) == 0) let_others_run();
  return {rl::ctx()};
}

rl::debug_info at(Place place) { return {place.function_name(), place.file_name(), place.line()}; }

rl::memory_order to_relacy(std::memory_order order) {
  switch (order) {
    case std::memory_order_relaxed:
      return rl::mo_relaxed;
    case std::memory_order_consume:
    case std::memory_order_acquire:
      return rl::mo_acquire;
    case std::memory_order_release:
      return rl::mo_release;
    case std::memory_order_acq_rel:
      return rl::mo_acq_rel;
    default:
      return rl::mo_seq_cst;
  }
}

template <class T>
T& as(Storage& storage) {
  return *std::launder(reinterpret_cast<T*>(storage.bytes.data()));
}

/// Relacy knows a dead object by its wiped signature, but the compiler drops a destructor's stores.
template <class T>
void destroy(Storage& storage) {
  std::destroy_at(&as<T>(storage));
  std::fill_n(static_cast<volatile std::byte*>(storage.bytes.data()), storage.bytes.size(), std::byte{});
}

std::uint64_t effort() {
  const char* text = std::getenv("ROUSE_MODEL_EFFORT");  // NOLINT(concurrency-mt-unsafe): there is one real thread
  if (text == nullptr) return 1;
  char* end = nullptr;
  const long factor = std::strtol(text, &end, 10);
  return *end == '\0' && factor > 0 ? factor : 0;
}

}  // namespace

void check(bool holds, const char* claim, Place place) {
  if (!holds) rl::ctx().fail_test(claim, rl::test_result_user_assert_failed, at(place));
}

unsigned thread_index() { return rl::thread_index(); }

unsigned choose(unsigned limit) { return rl::rand(limit); }

std::chrono::steady_clock::time_point now() { return clock_reading; }

bool explore(const char* name, std::uint64_t schedules, std::unique_ptr<Model> (*make)()) {
  std::ostream nowhere(nullptr);
  rl::test_params params;
  params.iteration_count = schedules * effort();
  params.execution_depth_limit = most_switches;
  params.progress_stream = &nowhere;
  if (params.iteration_count == 0) {
    std::cerr << "ROUSE_MODEL_EFFORT must be a whole number above zero\n";
    return false;
  }

  // rl::simulate would also compile the two exhaustive schedulers, which these models are too large for.
  const auto run = rl::run_test<Suite, rl::random_scheduler<most_threads>>;
  make_model = make;
  rl::ostringstream failed_schedule;
  if (run(params, failed_schedule, false) == rl::test_result_success) {
    std::cout << name << ": holds in " << params.stop_iteration << " schedules\n";
    return true;
  }
  params.initial_state = failed_schedule.str();
  params.collect_history = true;
  run(params, nowhere, true);
  std::cout << name << ": " << rl::test_result_str(params.test_result) << " in schedule " << params.stop_iteration
            << '\n';
  return false;
}

AtomicCell::AtomicCell(Bits value) {
  const rl::preemption_disabler unshared(rl::ctx());
  new (storage.bytes.data()) RelacyAtomic(value);
}

AtomicCell::~AtomicCell() { destroy<RelacyAtomic>(storage); }

Bits AtomicCell::load(std::memory_order order, Place place) {
  const auto indivisible = step();
  return as<RelacyAtomic>(storage).load(to_relacy(order), at(place));
}

void AtomicCell::store(Bits value, std::memory_order order, Place place) {
  const auto indivisible = step();
  as<RelacyAtomic>(storage).store(value, to_relacy(order), at(place));
}

Bits AtomicCell::modify(Change change, Bits operand, std::memory_order order, Place place) {
  const auto indivisible = step();
  auto& atomic = as<RelacyAtomic>(storage);
  return atomic.exchange(change(atomic.debug_value(), operand), to_relacy(order), at(place));
}

bool AtomicCell::compare_exchange(bool weak, Bits& expected, Bits desired, std::memory_order success,
                                  std::memory_order failure, Place place) {
  const auto indivisible = step();
  auto& atomic = as<RelacyAtomic>(storage);
  const rl::debug_info where = at(place);
  return weak ? atomic.compare_exchange_weak(expected, desired, to_relacy(success), where, to_relacy(failure), where)
              : atomic.compare_exchange_strong(expected, desired, to_relacy(success), where, to_relacy(failure), where);
}

PlainCell::PlainCell(Bits value) { new (storage_.bytes.data()) RelacyPlain(value); }

PlainCell::~PlainCell() {
  write(0);
  destroy<RelacyPlain>(storage_);
}

Bits PlainCell::read() { return as<RelacyPlain>(storage_)(RL_INFO).load(); }

void PlainCell::write(Bits value) { as<RelacyPlain>(storage_)(RL_INFO).store(value); }

}  // namespace rouse::model

namespace rouse::detail {

void full_fence(model::Place place) noexcept {
  const auto indivisible = model::step();
  rl::atomic_thread_fence(rl::mo_seq_cst, model::at(place));
}

// These do not call rl::yield, after which loads are fresher than the language promises.
void spin(unsigned) noexcept { model::let_others_run(); }
void back_off(unsigned) noexcept { model::let_others_run(); }

// A reading may be a little ahead, so that the time between two readings is sometimes short and sometimes long.
std::chrono::steady_clock::time_point steady_now() noexcept {
  return model::clock_reading + std::chrono::milliseconds(model::choose(2));
}

void assertion_failed(const char* invariant, const char* file, int line) noexcept {
  rl::ctx().fail_test(invariant, rl::test_result_user_assert_failed, {"", file, static_cast<unsigned>(line)});
  std::abort();
}

bool futex_wait(Atomic<std::uint32_t>& word, std::uint32_t expected, WakeTime deadline, model::Place place) noexcept {
  const auto indivisible = model::step();
  auto& atomic = model::as<model::RelacyAtomic>(word.cell.storage);
  if (atomic.debug_value() != expected) return true;
  const bool can_time_out = deadline && *deadline < model::distant_future;
  const auto context = model::put_context_aside();
  if (atomic.wait(rl::ctx(), can_time_out, true, model::at(place)) != rl::unpark_reason_timeout) return true;
  model::clock_reading = std::max(model::clock_reading, *deadline);
  return false;
}

void futex_wake(Atomic<std::uint32_t>& word, model::Place place) noexcept {
  const auto indivisible = model::step();
  model::as<model::RelacyAtomic>(word.cell.storage).wake(rl::ctx(), 1, model::at(place));
}

}  // namespace rouse::detail
