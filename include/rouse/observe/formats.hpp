// Reports as text. A name always stays text: quotes and control characters are escaped, and bytes that are not UTF-8
// become U+FFFD.
#pragma once

#include <string>

#include <rouse/observe/dump.hpp>
#include <rouse/runtime/metrics.hpp>
#include <rouse/runtime/stall.hpp>
#include <rouse/runtime/trace.hpp>

namespace rouse {

/// For people. It names the first few tasks of each group.
std::string to_string(const Dump& dump);
/// It has every task.
std::string to_json(const Dump& dump);

/// Prometheus's text format, version 0.0.4.
std::string to_prometheus(const Metrics& metrics);

/// Chrome's trace event format, which Perfetto opens.
std::string to_json(const Trace& trace);

/// One line, without its end.
std::string to_string(const Stall& stall);
/// For `RuntimeOptions::on_stall`: that line, on stderr.
void print_stall(const Stall& stall);

}  // namespace rouse
