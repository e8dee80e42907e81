#pragma once

#include <cstdint>
#include <memory>

#include "io/descriptor.hpp"
#include "io/file/open_file.hpp"

namespace rouse::detail {

/// Does `File::send_to`. The file must outlive the call.
Task<Result<std::uint64_t>> send_file(std::shared_ptr<Descriptor> socket, const std::shared_ptr<const OpenFile>& file,
                                      off_t offset, std::uint64_t count);

}  // namespace rouse::detail
