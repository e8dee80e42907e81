// The library's real queue of waiters for permits, built with the model's atomics. Only one file of a program may
// include this.
#pragma once

#include "futures.hpp"

// NOLINTBEGIN(bugprone-suspicious-include): built here with the model's atomics
#include "sync/permit_pool.cpp"
#include "sync/permits.cpp"
#include "sync/weighted_wait_list.cpp"
// NOLINTEND(bugprone-suspicious-include)
