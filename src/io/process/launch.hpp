// Turns a command and its options into a call of `posix_spawn`.
#pragma once

#include <sys/types.h>

#include <array>

#include <rouse/core/result.hpp>
#include <rouse/io/command.hpp>

#include "io/process/system_calls.hpp"

namespace rouse::detail {

/// The descriptors that become a child's 0, 1 and 2. Each has a number above 2, or is not open if the child inherits
/// that stream.
using ChildStreams = std::array<OwnedFd, standard_descriptors>;

/// Starts the child, and returns its id once it runs its program. After a failure there is no child. Of `options`, this
/// function reads the directory and the environment.
Result<pid_t> launch(const Command& command, const ProcessOptions& options, const ChildStreams& streams);

}  // namespace rouse::detail
