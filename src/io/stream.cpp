#include <rouse/io/stream.hpp>

namespace rouse::detail {
namespace {

/// Repeats `step` until `rest` is empty. A step that transfers no bytes ends the loop with the error `if_stuck`.
template <class Byte, class Step>
Poll<Result<void>> poll_until_empty(std::span<Byte>& rest, Step step, std::error_code if_stuck) {
  while (!rest.empty()) {
    Poll<Result<std::size_t>> answer = step();
    if (answer.is_pending()) return pending;
    const Result<std::size_t> count = answer.take();
    if (!count) return Result<void>(count.error());
    if (*count == 0) return Result<void>(if_stuck);
    rest = rest.subspan(*count);
  }
  return Result<void>();
}

}  // namespace

Poll<Result<void>> poll_read_exact(ReaderRef stream, Context& cx, std::span<std::byte>& rest) {
  if (rest.empty() && !cx.spend_budget()) return pending;
  return poll_until_empty(rest, [&] { return stream.poll_read(cx, rest); }, Errc::end_of_stream);
}

Poll<Result<void>> poll_write_all(WriterRef stream, Context& cx, std::span<const std::byte>& rest) {
  if (rest.empty() && !cx.spend_budget()) return pending;
  return poll_until_empty(rest, [&] { return stream.poll_write(cx, rest); }, Errc::closed);
}

}  // namespace rouse::detail
