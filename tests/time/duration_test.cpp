// `Duration` beside the types of `std::chrono`.
#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include <rouse/time/sleep.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

namespace chrono = std::chrono;

constexpr Duration for_ever = chrono::hours::max();
constexpr Duration a_second = 1s;
constexpr Clock::time_point never = Clock::time_point::max();
constexpr Clock::time_point noon{12h};

// Conversions.
static_assert(sizeof(Duration) == sizeof(Clock::duration) && std::is_trivially_copyable_v<Duration>);
static_assert(Duration::zero().count() == 0 && Duration::zero() == 0s && Duration::min() == 0s);
static_assert(Duration::max() == for_ever);
static_assert([](chrono::nanoseconds length) { return length.count(); }(a_second) == 1'000'000'000);
static_assert([](chrono::duration<double> length) { return length.count(); }(a_second) == 1.0);
static_assert(!std::is_convertible_v<Duration, chrono::milliseconds>, "a conversion that rounds must be asked for");
static_assert(!std::is_constructible_v<Duration, int>, "a length needs a unit");
static_assert(chrono::duration_cast<chrono::milliseconds>(Duration(1999us)).count() == 1);
static_assert(Duration(1001us).as<chrono::milliseconds>().count() == 2);
static_assert(Duration(2ms).as<chrono::milliseconds>().count() == 2);
static_assert(Duration(1500ms).as<chrono::duration<double>>().count() == 1.5);
static_assert(for_ever.as<chrono::milliseconds>() == chrono::milliseconds::max());
static_assert(Duration(1000h).as<chrono::duration<int, std::milli>>().count() == std::numeric_limits<int>::max());
static_assert(Duration(24h * 365 * 200).as<chrono::duration<std::int64_t, std::ratio<1, 60>>>() == 24h * 365 * 200);
static_assert(a_second / 1ms == 1000 && 1min / a_second == 60 && 1500ms % a_second == 500ms);

// Comparisons, which would overflow in `std::chrono`.
static_assert(a_second == 1000ms && 1000ms == a_second && a_second != 999ms && a_second == Duration(1s));
static_assert(a_second < 2s && 2s > a_second && a_second <= for_ever && for_ever > a_second && a_second >= 0.5s);
static_assert(a_second < chrono::hours::max() && for_ever == chrono::years::max());
static_assert(Duration::zero() > -1ns && Duration::zero() > chrono::hours::min() && Duration(0.1s) == 0.1s);
static_assert(std::min(a_second, for_ever) == 1s && std::max<Duration>(a_second, 2s) == 2s);
static_assert(std::optional<Duration>(1s) == 1000ms && std::optional<Duration>() < a_second);

// Arithmetic.
static_assert(a_second + 1ms == 1001ms && 1ms + a_second == 1001ms && a_second + a_second == 2s);
static_assert(a_second + -1ms == 999ms && a_second - 1ms == 999ms && a_second - 2s == 0s && 3s - a_second == 2s);
static_assert(a_second * 3 == 3s && 1.5 * a_second == 1500ms && a_second / 4 == 250ms && a_second * -1 == 0s);
static_assert(for_ever + 1s == for_ever && for_ever - 1s == for_ever && a_second + chrono::hours::max() == for_ever);
static_assert(for_ever * 2 == for_ever && for_ever / 2 == for_ever && for_ever * 0 == 0s &&
              a_second * 1e30 == for_ever);
static_assert(a_second - for_ever == 0s && for_ever - Duration::max() == 0s);

// Time points.
static_assert(noon + a_second == noon + 1s && a_second + noon == noon + 1s && noon - a_second == noon - 1s);
static_assert(noon + for_ever == never && for_ever + noon == never && never + a_second == never);
static_assert(chrono::sys_seconds(1s) + for_ever == chrono::sys_time<chrono::nanoseconds>::max());

// A user's own overloads and operators.
struct Options {};
struct Overloads {
  static constexpr bool takes_options(Duration) { return false; }
  static constexpr bool takes_options(Options) { return true; }
};
static_assert(Overloads::takes_options({}) && !Overloads::takes_options(1s));
static_assert(std::same_as<std::common_type_t<Duration, chrono::nanoseconds>, Duration>);
static_assert(std::same_as<std::common_type_t<chrono::duration<double>, Duration>, Duration>);

namespace own_operators {
constexpr Duration& operator++(Duration& length) { return length = length.get() + 1s; }
constexpr Duration& operator*=(Duration& length, double factor) { return length = length.get() * factor; }
static_assert([](Duration length) { return (++length *= 2) *= 1.5; }(1s) == 6s);
}  // namespace own_operators

TEST_CASE("a Duration saturates when it is changed in place") {
  Duration pause = 1ms;
  for (int attempt = 0; attempt < 100; ++attempt) pause *= 2;
  CHECK((pause == for_ever));
  CHECK(((pause += 1s) == for_ever));
  pause = 3s;
  CHECK(((pause /= 2) == 1500ms));
  CHECK(((pause -= 2s).count() == 0));
  CHECK_MISUSE(pause *= std::numeric_limits<double>::quiet_NaN(), "not a number");

  Clock::time_point moment = noon;
  CHECK(((moment += for_ever) == never));
  CHECK((chrono::steady_clock::now() + for_ever == chrono::steady_clock::time_point::max()));
}

TEST_CASE("a Duration beside a type of std::chrono makes no expression ambiguous") {
  const ManualClock clock;
  for (const bool ours : {false, true}) {
    Duration length = 1s;
    Sleep timer = sleep(ours ? length : 1ns);
    CHECK((timer.deadline() == Clock::now() + (ours ? 1s : 1ns)));
    timer.reset(ours ? a_second : 1ms);
    CHECK((timer.deadline() - Clock::now() == (ours ? 1000ms : 1ms)));
  }
  CHECK((sleep(a_second).deadline() == Clock::time_point(1s)));
  CHECK((sleep_until(Clock::now() + for_ever).deadline() == never));

  std::optional<Duration> limit = 1s;
  limit = {};
  CHECK(!limit);
}

}  // namespace
}  // namespace rouse::test
