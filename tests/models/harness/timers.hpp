// The library's real timer shards, built with the model's atomics. Only one file of a program may include this.
#pragma once

// NOLINTBEGIN(bugprone-suspicious-include): built here with the model's atomics
#include "time/timer_shard.cpp"
#include "time/wheel.cpp"
// NOLINTEND(bugprone-suspicious-include)
