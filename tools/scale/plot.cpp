#include <fmt/format.h>

#include <cstdlib>
#include <fstream>

#include "results.hpp"

namespace scale {
namespace {

constexpr const char* preamble = R"(set terminal svg size 640,440 font "sans,13" background "white" noenhanced
set grid linecolor "#cccccc"
set key top left Left reverse
set offsets graph 0.04, graph 0.04, graph 0.06, graph 0.06
)";

constexpr const char* speed_up_plot = R"gnuplot(
$points << EOD
{rows}EOD
set output "{name}.svg"
set title "{name}: {base:.0f} ns a {operation} on {first} worker(s)"
set xlabel "workers"
set ylabel "speed-up, with the slowest and fastest run"
set logscale xy 2
set autoscale fix
plot $points using 1:($1/{first}):xtic(1) with lines dashtype 2 linecolor "#777777" title "ideal", \
  $points using 1:2:3:4 with yerrorlines pointtype 7 linewidth 2 linecolor "#0072b2" title "measured"{marks}
)gnuplot";

constexpr const char* oversubscribed_marks = R"(, \
  $points using 1:($5 > 0 ? $2 : NaN) with points pointtype 6 pointsize 2 linecolor "#d55e00" title "more workers than CPUs"
)";

constexpr const char* latency_plot = R"gnuplot(
$points << EOD
{rows}EOD
set output "latency.svg"
set title "from wake to run, on {workers} worker(s)"
set xlabel "load, in % of what the workers could do"
set ylabel "microseconds"
unset logscale
set logscale y 10
set autoscale
set xtics auto
set key outside bottom center horizontal
plot for [n = 2:4] $points using 1:n with linespoints linewidth 2 pointtype 2 * n + 1 \
  title word("median 99th 99.9th", n - 1)
)gnuplot";

double number(const Json& object, const char* key) { return object[key].get<double>(); }

std::string speed_up_script(const Json& workload) {
  const Json& points = workload["points"];
  const double base = number(points[0], "median_ns");
  std::string rows;
  for (const Json& point : points) {
    rows += fmt::format("{} {} {} {} {:d}\n", number(point, "workers"), number(point, "speed_up"),
                        base / number(point, "max_ns"), base / number(point, "min_ns"),
                        point["oversubscribed"].get<bool>());
  }
  return fmt::format(speed_up_plot, fmt::arg("rows", rows), fmt::arg("name", workload["name"].get<std::string>()),
                     fmt::arg("base", base), fmt::arg("operation", workload["operation"].get<std::string>()),
                     fmt::arg("first", number(points[0], "workers")),
                     fmt::arg("marks", points.back()["oversubscribed"] ? oversubscribed_marks : ""));
}

std::string latency_script(const Json& latency) {
  std::string rows;
  for (const Json& point : latency["points"]) {
    rows += fmt::format("{} {} {} {}\n", 100 * number(point, "load"), number(point, "p50_ns") / 1e3,
                        number(point, "p99_ns") / 1e3, number(point, "p999_ns") / 1e3);
  }
  return fmt::format(latency_plot, fmt::arg("rows", rows), fmt::arg("workers", number(latency, "workers")));
}

}  // namespace

bool plot(const Json& results) {
  std::string script = preamble;
  for (const Json& workload : results["workloads"]) script += speed_up_script(workload);
  if (results.contains("latency")) script += latency_script(results["latency"]);
  return (std::ofstream("plots.gp") << script << std::flush) &&
         std::system("gnuplot plots.gp") == 0;  // NOLINT(concurrency-mt-unsafe, bugprone-command-processor)
}

}  // namespace scale
