#pragma once

#include <rouse/detail/io/owned_fd.hpp>

namespace rouse {

/// Owns a file descriptor, and closes it on destruction.
using OwnedFd = detail::OwnedFd;

}  // namespace rouse
