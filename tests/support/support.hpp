// doctest, and the helpers that need no runtime. `runtimes.hpp` has the rest.
#pragma once

#include <doctest/doctest.h>

#include <chrono>
#include <ostream>  // doctest only declares it, and needs it to print a string
#include <string>
#include <vector>

#include <rouse/core/errors.hpp>

#include "support/census.hpp"
#include "support/child_process.hpp"
#include "support/gate.hpp"
#include "support/lingering.hpp"
#include "support/manual_clock.hpp"
#include "support/polling.hpp"
#include "support/scale.hpp"

/// Checks that `expression` throws a `UsageError` whose message contains `text`.
#define CHECK_MISUSE(expression, text) CHECK_THROWS_WITH_AS(expression, doctest::Contains(text), rouse::UsageError)

/// Write tests inside this namespace: they then see the library, the helpers and literals such as `1ms`.
namespace rouse::test {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

}  // namespace rouse::test
