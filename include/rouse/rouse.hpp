// All of rouse.
#pragma once

#include <rouse/core/block_on.hpp>
#include <rouse/core/future.hpp>
#include <rouse/core/poll_fn.hpp>
#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/runtime/runtime.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/runtime/yield_now.hpp>
#include <rouse/time/interval.hpp>
#include <rouse/time/sleep.hpp>
#include <rouse/time/timeout.hpp>
