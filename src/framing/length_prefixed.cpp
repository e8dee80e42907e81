#include <rouse/framing/length_prefixed.hpp>

#include <algorithm>
#include <cstdint>

namespace rouse {

LengthPrefixed::LengthPrefixed(const LengthPrefixOptions& options) : options_(options) {
  if (options.limit == 0) throw UsageError("LengthPrefixed has a limit of 0, so only empty frames could pass");
  if (options.prefix_size < 1 || options.prefix_size > sizeof(std::uint64_t)) {
    throw UsageError("LengthPrefixed has a prefix_size of " + std::to_string(options.prefix_size) + ": use 1 to 8");
  }
  const std::uint64_t most_in_prefix = UINT64_MAX >> (64 - 8 * options.prefix_size);
  options_.limit = std::min<std::uint64_t>({options.limit, most_in_prefix, SIZE_MAX - options.prefix_size});
}

std::size_t LengthPrefixed::shift_of(std::size_t index) const noexcept {
  return 8 * (options_.byte_order == std::endian::little ? index : options_.prefix_size - 1 - index);
}

Decoded<std::string> LengthPrefixed::decode(std::string_view& bytes) const {
  if (bytes.size() < options_.prefix_size) return std::nullopt;
  std::uint64_t length = 0;
  for (std::size_t index = 0; index < options_.prefix_size; ++index) {
    length |= std::uint64_t{static_cast<unsigned char>(bytes[index])} << shift_of(index);
  }
  if (length > options_.limit) return Errc::too_long;
  if (length > bytes.size() - options_.prefix_size) return std::nullopt;
  std::string frame(bytes.substr(options_.prefix_size, length));
  bytes.remove_prefix(options_.prefix_size + length);
  return frame;
}

Result<void> LengthPrefixed::encode(Bytes frame, std::string& out) const {
  if (frame.size() > options_.limit) return Errc::too_long;
  for (std::size_t index = 0; index < options_.prefix_size; ++index) {
    out += static_cast<char>(std::uint64_t{frame.size()} >> shift_of(index));
  }
  out += std::string_view(reinterpret_cast<const char*>(frame.data()), frame.size());
  return {};
}

}  // namespace rouse
