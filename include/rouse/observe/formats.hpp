// Formats dumps, metrics, traces and stalls as text. No name can break a format: each format's special characters
// are escaped, and bytes that are not UTF-8 become U+FFFD.
#pragma once

#include <string>

#include <rouse/observe/dump.hpp>
#include <rouse/runtime/metrics.hpp>
#include <rouse/runtime/stall.hpp>
#include <rouse/runtime/trace.hpp>

namespace rouse {

/// The dump as text for people, which names only the first few tasks of each group.
std::string to_string(const Dump& dump);
/// The dump as JSON, which lists every task.
std::string to_json(const Dump& dump);

/// The metrics in Prometheus's text format, version 0.0.4.
std::string to_prometheus(const Metrics& metrics);

/// The trace in Chrome's trace event format, which Perfetto opens.
std::string to_json(const Trace& trace);

/// The stall as one line, without a line ending.
std::string to_string(const Stall& stall);
/// Prints `to_string(stall)` on stderr. This function can serve as `RuntimeOptions::on_stall`.
void print_stall(const Stall& stall);

}  // namespace rouse
