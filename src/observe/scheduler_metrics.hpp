#pragma once

#include <rouse/runtime/metrics.hpp>

namespace rouse::detail {

class Shared;

/// Every metric except those of the blocking pool. Any thread may call this while the cores go on running.
Metrics scheduler_metrics(const Shared& shared);

}  // namespace rouse::detail
