// All of rouse.
#pragma once

#include <rouse/core/block_on.hpp>
#include <rouse/core/future.hpp>
#include <rouse/core/poll_fn.hpp>
#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/flow/borrow.hpp>
#include <rouse/flow/callback.hpp>
#include <rouse/flow/for_each.hpp>
#include <rouse/flow/generator.hpp>
#include <rouse/flow/join.hpp>
#include <rouse/flow/join_all.hpp>
#include <rouse/flow/parallel.hpp>
#include <rouse/flow/parallel_for.hpp>
#include <rouse/flow/scope.hpp>
#include <rouse/flow/select.hpp>
#include <rouse/flow/shield.hpp>
#include <rouse/flow/stop_token.hpp>
#include <rouse/flow/task_local.hpp>
#include <rouse/flow/task_set.hpp>
#include <rouse/runtime/runtime.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/runtime/yield_now.hpp>
#include <rouse/time/interval.hpp>
#include <rouse/time/sleep.hpp>
#include <rouse/time/timeout.hpp>
