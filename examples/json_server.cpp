// Each client sends one JSON document, as slowly as it likes, and is told how many values were in it.
//
// nlohmann::json knows nothing of rouse, and pulls its input from a std::istream. On a fiber, a read that has to wait
// suspends the parser's whole call stack, so two workers serve thousands of such clients.
#include <nlohmann/json.hpp>

#include "serving.hpp"

namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr std::size_t most_bytes = std::size_t{1} << 20;
/// `count_values` recurses, so the depth is limited to what fits on a fiber's stack.
constexpr int most_depth = 200;

std::size_t count_values(const json& value) {
  std::size_t count = 1;
  if (value.is_structured()) {
    for (const json& member : value) count += count_values(member);
  }
  return count;
}

json examine(std::istream& in) {
  const auto limit_depth = [](int depth, json::parse_event_t, json&) {
    if (depth > most_depth) throw std::runtime_error("nested too deeply");
    return true;
  };
  try {
    const json document = json::parse(in, limit_depth);
    // The parser treats a NUL as the end of its input.
    if (!in.eof()) throw std::runtime_error("a NUL follows the document");
    return {{"values", count_values(document)}};
  } catch (const json::exception& error) {
    return {{"error", error.what()}};
  } catch (const std::runtime_error& error) {  // not std::exception, so that rouse::Cancelled passes
    return {{"error", error.what()}};
  }
}

void converse(rouse::TcpStream& peer) {
  auto limited = rouse::take(peer, most_bytes);
  rouse::StreamBuf buffer(limited, {.buffer_size = 1024});
  std::istream in(&buffer);
  json verdict = examine(in);
  // To the parser the limit looks like the end, and a first part of a document may be a document too.
  if (limited.remaining() == 0) verdict = {{"error", "the document is too long"}};
  const std::string answer = verdict.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
  if (!rouse::wait(peer.write_all(answer))) return;
  static_cast<void>(rouse::wait(rouse::shutdown_and_linger(peer, std::chrono::seconds(1))));
}

rouse::Task<> serve(rouse::TcpStream peer) {
  static_cast<void>(co_await rouse::timeout(2min, rouse::fiber([&] { converse(peer); })));
}

}  // namespace

int main(int argc, char** argv) {
  serving::Options options;
  CLI::App app("Reads a JSON document from each client, up to its half-close, and answers with the count of values.");
  options.add_to(app);
  CLI11_PARSE(app, argc, argv);

  rouse::Runtime runtime({.workers = options.workers});
  return serving::run(runtime, options, {.serve = serve, .grace = 1s});
}
