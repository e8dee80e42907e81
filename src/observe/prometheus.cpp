#include <functional>
#include <iomanip>
#include <locale>
#include <new>
#include <sstream>
#include <string_view>

#include <rouse/observe/formats.hpp>

#include "observe/text.hpp"

namespace rouse {
namespace {

double in_seconds(std::chrono::nanoseconds length) { return std::chrono::duration<double>(length).count(); }

class Exposition {
 public:
  Exposition() {
    out_.imbue(std::locale::classic());
    out_ << std::setprecision(15);
  }

  /// Adds a gauge, or a counter if the name ends in `_total`, as is Prometheus's convention.
  void add(std::string_view name, std::string_view help, std::uint64_t value) {
    begin(name, help);
    out_ << "rouse_" << name << ' ' << value << '\n';
  }

  template <class Read>
  void add_for_workers(std::string_view name, std::string_view help, const Metrics& metrics, Read read) {
    begin(name, help);
    for (std::size_t worker = 0; worker < metrics.workers.size(); ++worker) {
      out_ << "rouse_" << name << "{worker=\"" << worker << "\"} " << std::invoke(read, metrics.workers[worker])
           << '\n';
    }
  }

  /// The label `index` keeps the series of two groups apart if the groups have the same name.
  template <class Read>
  void add_for_groups(std::string_view name, std::string_view help, const Metrics& metrics, Read read) {
    begin(name, help);
    for (std::size_t index = 0; index < metrics.groups.size(); ++index) {
      const GroupMetrics& group = metrics.groups[index];
      out_ << "rouse_" << name << "{group=" << detail::label_value(group.name) << ",index=\"" << index << "\"} "
           << std::invoke(read, group) << '\n';
    }
  }

  void add(std::string_view name, std::string_view help, const std::optional<Histogram>& histogram) {
    if (!histogram) return;
    begin(name, help, "histogram");
    std::uint64_t count = 0;
    for (std::size_t bucket = 0; bucket < histogram->counts.size(); ++bucket) {
      out_ << "rouse_" << name << "_bucket{le=\"";
      bucket < Histogram::bounded_buckets ? out_ << in_seconds(Histogram::bound(bucket)) : out_ << "+Inf";
      out_ << "\"} " << (count += histogram->counts[bucket]) << '\n';
    }
    out_ << "rouse_" << name << "_sum " << in_seconds(histogram->sum) << '\n';
    out_ << "rouse_" << name << "_count " << count << '\n';
  }

  /// A stream swallows a failed allocation, which would silently cut the text short.
  std::string text() const {
    if (out_.bad()) throw std::bad_alloc();
    return out_.str();
  }

 private:
  void begin(std::string_view name, std::string_view help, const char* type = "gauge") {
    out_ << "# HELP rouse_" << name << ' ' << help << '\n';
    out_ << "# TYPE rouse_" << name << ' ' << (name.ends_with("_total") ? "counter" : type) << '\n';
  }

  std::ostringstream out_;
};

}  // namespace

std::string to_prometheus(const Metrics& metrics) {
  Exposition out;
  out.add("tasks_spawned_total", "Tasks that have been spawned.", metrics.tasks_spawned);
  out.add("tasks_cancelled_total", "Tasks that have ended without a result.", metrics.tasks_cancelled);
  out.add("tasks_alive", "Tasks that have not ended.", metrics.tasks_alive);
  out.add("injection_queue_depth", "Tasks in the queue that all workers share.", metrics.injection_queue_depth);
  out.add("timers", "Timers that are set in the whole process.", metrics.timers);
  out.add("sockets", "Descriptors that are registered with the reactor.", metrics.sockets);
  out.add("blocking_threads", "Threads of the blocking pool.", metrics.blocking.threads);
  out.add("blocking_calls_running", "Blocking calls that are running.", metrics.blocking.running);
  out.add("blocking_calls_queued", "Blocking calls that wait for a thread.", metrics.blocking.queued);
  out.add("files_on_io_uring", "1 if the calls of files that have to wait run on io_uring.",
          metrics.files.backend == FileBackend::io_uring ? 1 : 0);
  out.add("files_on_blocking_pool", "1 if io_uring is refused or switched off.",
          metrics.files.backend == FileBackend::blocking_pool ? 1 : 0);
  out.add("ring_calls_total", "Calls of files that io_uring has taken.", metrics.files.ring_calls);
  out.add("ring_calls_running", "Calls of files that io_uring has not completed.", metrics.files.ring_calls_running);
  out.add("ring_calls_queued", "Calls of files that wait for room in a ring.", metrics.files.ring_calls_queued);
  out.add("blocked_in_place", "Threads that block inside a poll while another thread runs their tasks.",
          metrics.blocked_in_place);
  out.add("undrained_futures_total", "Futures that were destroyed while they needed draining.",
          metrics.undrained_futures);
  out.add_for_workers("worker_polls_total", "Polls of tasks.", metrics, &WorkerMetrics::polls);
  out.add_for_workers("worker_steals_total", "Tasks taken from other workers.", metrics, &WorkerMetrics::steals);
  out.add_for_workers("worker_parks_total", "Times that the worker parked.", metrics, &WorkerMetrics::parks);
  out.add_for_workers("worker_queue_depth", "Tasks in the worker's own queue.", metrics, &WorkerMetrics::queue_depth);
  out.add_for_workers("worker_busy_seconds_total", "Time for which the worker was awake.", metrics,
                      [](const WorkerMetrics& worker) { return in_seconds(worker.busy_time); });
  out.add_for_groups("group_shares", "The scheduling group's shares.", metrics, &GroupMetrics::shares);
  out.add_for_groups("group_queue_depth", "The group's tasks that wait for a worker.", metrics,
                     &GroupMetrics::queue_depth);
  out.add_for_groups("group_run_seconds_total", "Time that the workers have spent on the group's tasks.", metrics,
                     [](const GroupMetrics& group) { return in_seconds(group.run_time); });
  out.add("poll_duration_seconds", "How long polls took.", metrics.poll_time);
  out.add("wake_delay_seconds", "From a task's spawn or wake to its poll.", metrics.wake_delay);
  return out.text();
}

}  // namespace rouse
