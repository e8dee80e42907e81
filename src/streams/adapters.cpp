#include <rouse/streams/adapters.hpp>

#include <string>

namespace rouse::detail {

void StreamFailure::add(std::exception_ptr exception) noexcept {
  if (!exception) return;
  if (first_) return report_unhandled(std::move(exception));
  first_ = std::move(exception);
}

void check_stream_limit(const char* adapter, std::size_t limit) {
  if (limit > 0) return;
  throw UsageError(std::string("streams::") + adapter + " has a limit of 0, so it could never give an item");
}

}  // namespace rouse::detail
