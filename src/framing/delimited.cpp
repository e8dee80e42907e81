#include <rouse/framing/delimited.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace rouse {

Delimited::Delimited(std::string delimiter, std::size_t limit)
    : delimiter_(std::move(delimiter)), limit_(std::min(limit, SIZE_MAX - delimiter_.size())) {
  if (delimiter_.empty()) throw UsageError("Delimited has an empty delimiter: for a zero byte, pass the char '\\0'");
  if (limit == 0) throw UsageError("Delimited has a limit of 0, so only empty frames could pass");
}

Decoded<std::string> Delimited::decode(std::string_view& bytes) {
  const std::size_t length = bytes.find(delimiter_, searched_);
  if (length == std::string_view::npos) {
    searched_ = bytes.size() - std::min(bytes.size(), delimiter_.size() - 1);
    if (searched_ > limit_) return Errc::too_long;
    return std::nullopt;
  }
  if (length > limit_) return Errc::too_long;
  std::string frame(bytes.substr(0, length));
  bytes.remove_prefix(length + delimiter_.size());
  searched_ = 0;
  return frame;
}

Result<void> Delimited::encode(Bytes frame, std::string& out) const {
  if (frame.size() > limit_) return Errc::too_long;
  const std::size_t start = out.size();
  out += std::string_view(reinterpret_cast<const char*>(frame.data()), frame.size());
  out += delimiter_;
  // The search includes the delimiter, because the end of the frame and the start of the delimiter may form another.
  if (out.find(delimiter_, start) != start + frame.size()) return Errc::delimiter_in_frame;
  return {};
}

}  // namespace rouse
