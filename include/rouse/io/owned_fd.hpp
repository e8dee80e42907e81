#pragma once

#include <rouse/detail/io/owned_fd.hpp>

namespace rouse {

/// Owns a file descriptor, and closes it on destruction. `OwnedFd(fd)` takes ownership, and `OwnedFd()` is empty.
/// `is_open()` tells the two apart, `get()` lends the number, and `release()` gives it up without closing it.
using OwnedFd = detail::OwnedFd;

}  // namespace rouse
