// Frames: the codecs, the reader and the writer.
#include <rapidcheck.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/polling.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

using Texts = std::vector<std::string>;

/// Gives or takes bytes in pieces of the given sizes, over and over. A size of 0 is a wait.
struct Choppy {
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) {
    if (position == bytes.size() && error) return Result<std::size_t>(error);
    if (position == bytes.size() && stays_open) return pending;
    const std::size_t piece = next_piece(cx);
    if (piece == 0) return pending;
    const std::size_t count = std::min({piece, buffer.size(), bytes.size() - position});
    std::memcpy(buffer.data(), bytes.data() + position, count);
    position += count;
    largest_buffer = std::max(largest_buffer, buffer.size());
    return Result<std::size_t>(count);
  }
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> written) {
    if (error) return Result<std::size_t>(error);
    const std::size_t count = std::min(next_piece(cx), written.size());
    if (count == 0) return pending;
    bytes.append(reinterpret_cast<const char*>(written.data()), count);
    return Result<std::size_t>(count);
  }
  Poll<Result<void>> poll_flush(Context&) {
    flushed = bytes.size();
    return Result<void>();
  }
  Poll<Result<void>> poll_shutdown(Context& cx) {
    is_shut_down = true;
    return poll_flush(cx);
  }

  std::size_t next_piece(Context& cx) {
    const std::size_t piece = pieces[calls++ % pieces.size()];
    if (piece == 0) cx.waker().wake_by_ref();
    return piece;
  }

  std::string bytes = {};
  std::vector<std::size_t> pieces = {SIZE_MAX};
  bool stays_open = false;
  std::error_code error = {};
  std::size_t position = 0;
  std::size_t calls = 0;
  std::size_t flushed = 0;
  std::size_t largest_buffer = 0;
  bool is_shut_down = false;
};

/// A user's codec that uses each byte as it arrives. A frame ends in a full stop, and "!" is an error.
struct Sentences {
  using Frame = std::string;
  static std::size_t max_encoded_size() { return 9; }

  Decoded<Frame> decode(std::string_view& bytes) {
    if (bytes.empty()) return std::nullopt;
    const char letter = bytes.front();
    bytes.remove_prefix(1);
    if (letter == '!') return std::errc::bad_message;
    if (letter == '?') throw std::runtime_error("a question");
    if (letter == '.') return std::exchange(sentence, {});
    sentence += letter;
    return std::nullopt;
  }
  static Result<void> encode(std::string_view frame, std::string& out) {
    out += frame;
    if (frame.ends_with('!')) return std::errc::bad_message;
    if (frame.ends_with('?')) throw std::runtime_error("a question");
    out += '.';
    return {};
  }

  std::string sentence;
};

struct Decoding {
  Texts frames = {};
  std::error_code error = {};
  std::uint64_t offset = 0;
  bool operator==(const Decoding&) const = default;
};

/// Each poll is of a new future, so every wait is also a cancellation.
template <class Codec>
Decoding decode_all(Choppy source, Codec codec) {
  FramedReader reader(std::move(source), std::move(codec));
  Poller poller;
  Decoding seen;
  for (;;) {
    auto next = reader.next();
    auto answer = poller.poll(next);
    if (answer.is_pending()) continue;
    const std::optional<Result<std::string>> item = answer.take();
    seen.offset = reader.offset();
    if (!item) return seen;
    REQUIRE(!seen.error);
    *item ? seen.frames.push_back(**item) : static_cast<void>(seen.error = item->error());
  }
}

#ifndef ROUSE_WITHOUT_RAPIDCHECK
std::vector<std::size_t> random_pieces() {
  auto pieces = *rc::gen::container<std::vector<std::size_t>>(rc::gen::inRange<std::size_t>(0, 12));
  pieces.push_back(1);
  return pieces;
}

std::string random_text(const std::string& letters) {
  return *rc::gen::container<std::string>(rc::gen::elementOf(letters));
}

LengthPrefixOptions random_prefix_options() {
  return {.limit = *rc::gen::inRange<std::size_t>(1, 40),
          .prefix_size = *rc::gen::element<std::size_t>(1, 1, 1, 2, 3, 4, 8),
          .byte_order = *rc::gen::element(std::endian::big, std::endian::little)};
}

Delimited random_delimited() {
  return Delimited(*rc::gen::element<std::string>("a", "aa", "ab", "aba", "abab"), *rc::gen::inRange(1U, 40U));
}

TEST_CASE("what any bytes decode to does not depend on how they are split") {
  CHECK(rc::check([] {
    const auto check = [](const std::string& bytes, const auto& codec) {
      RC_ASSERT(decode_all({.bytes = bytes, .pieces = random_pieces()}, codec) == decode_all({.bytes = bytes}, codec));
    };
    check(random_text({0, 0, 0, 0, 1, 2, 5, 20}), LengthPrefixed(random_prefix_options()));
    check(random_text("aabc"), random_delimited());
    check(random_text("abcdefghijklmnopqrstuvwxyz............!"), Sentences());
  }));
}

TEST_CASE("the frames that a writer accepts come back whole, and a cut inside a frame is an error") {
  CHECK(rc::check([] {
    const auto check = [](const auto& codec) {
      FramedWriter writer(Choppy{.pieces = random_pieces()}, codec);
      Poller poller;
      Texts accepted;
      std::vector<std::size_t> ends{0};
      for (int count = *rc::gen::inRange(0, 12); count > 0; --count) {
        const std::string frame =
            *rc::gen::scale(0.2, rc::gen::exec([] { return random_text({'a', 'b', 0, '\xff'}); }));
        if (writer.queue(frame)) accepted.push_back(frame);
        if (accepted.size() == ends.size()) ends.push_back(writer.stream().bytes.size() + writer.buffered());
        auto cancelled = writer.flush();
        static_cast<void>(poller.poll(cancelled));
      }
      block_on(writer.flush()).value();

      const std::size_t cut = *rc::gen::element(ends.back(), *rc::gen::inRange<std::size_t>(0, ends.back() + 1));
      const auto whole = std::ranges::upper_bound(ends, cut) - ends.begin() - 1;
      const std::size_t offset = ends[static_cast<std::size_t>(whole)];
      const Decoding expected{.frames = Texts(accepted.begin(), accepted.begin() + whole),
                              .error = offset == cut ? std::error_code() : Errc::end_of_stream,
                              .offset = offset};
      RC_ASSERT(decode_all({.bytes = writer.stream().bytes.substr(0, cut), .pieces = random_pieces()}, codec) ==
                expected);
    };
    check(LengthPrefixed(random_prefix_options()));
    check(random_delimited());
  }));
}
#endif

TEST_CASE("a length prefix has the size and the byte order that were asked for") {
  const auto encoded = [](const LengthPrefixed& codec) {
    std::string out;
    codec.encode(std::string(0x102, 'x'), out).value();
    return out.substr(0, out.find('x'));
  };
  CHECK(encoded(LengthPrefixed()) == std::string{0, 0, 1, 2});
  CHECK(encoded(LengthPrefixed({.prefix_size = 3, .byte_order = std::endian::little})) == std::string{2, 1, 0});
  CHECK(encoded(LengthPrefixed({.limit = SIZE_MAX, .prefix_size = 8})) == std::string{0, 0, 0, 0, 0, 0, 1, 2});
  std::string out;
  CHECK(LengthPrefixed({.prefix_size = 1}).encode(std::string(255, 'x'), out));
  CHECK(LengthPrefixed({.prefix_size = 1}).encode(std::string(256, 'x'), out).error() == Errc::too_long);
}

TEST_CASE("a frame at the limit passes, and a longer one is refused") {
  const Decoding expected{.frames = {"12345678"}, .error = Errc::too_long, .offset = 9};
  CHECK(decode_all({.bytes = "12345678\n123456789\n"}, Delimited('\n', 8)) == expected);
  CHECK(decode_all({.bytes = "\01012345678\011123456789"}, LengthPrefixed({.limit = 8, .prefix_size = 1})) == expected);
  CHECK(decode_all({.bytes = "12345678.123456789."}, Sentences()) == expected);
}

TEST_CASE("a frame takes memory only as its bytes arrive, and none past the limit") {
  Poller poller;
  SUBCASE("a prefix past the limit is refused without a wait") {
    CHECK(decode_all({.bytes = "\x7f\xff\xff\xff", .stays_open = true}, LengthPrefixed()).error == Errc::too_long);
    CHECK(decode_all({.bytes = std::string(8, '\xff'), .stays_open = true},
                     LengthPrefixed({.limit = SIZE_MAX, .prefix_size = 8}))
              .error == Errc::too_long);
  }
  SUBCASE("a prefix below the limit reserves nothing") {
    Choppy source{.bytes = "\x7f\xff\xff\xff first bytes", .pieces = {1}, .stays_open = true};
    FramedReader reader(source, LengthPrefixed({.limit = SIZE_MAX}));
    auto next = reader.next();
    CHECK(poller.poll(next).is_pending());
    CHECK(source.largest_buffer < 1024);
    CHECK(Description(next).entries == Texts{"a frame"});
  }
  SUBCASE("a frame without a delimiter is read no further than the limit") {
    Choppy source{.bytes = std::string(1'000'000, 'x')};
    FramedReader reader(source, Delimited("\r\n", 100'000));
    CHECK(block_on(reader.next())->error() == Errc::too_long);
    CHECK(source.position == 100'002);
  }
}

TEST_CASE("an error of the stream or an exception from the codec comes after the earlier frames, and ends the reader") {
  const std::error_code reset = std::make_error_code(std::errc::connection_reset);
  CHECK(decode_all({.bytes = "a.b", .error = reset}, Sentences()) == Decoding{{"a"}, reset, 2});

  FramedReader reader(Choppy{.bytes = "a.b?c."}, Sentences());
  CHECK(**block_on(reader.next()) == "a");
  CHECK_THROWS_WITH(block_on(reader.next()), "a question");
  CHECK(!block_on(reader.next()));
}

TEST_CASE("try_next gives only what has been read, and the bytes after a frame stay within reach") {
  FramedReader reader(Choppy{.bytes = "a\nb\nbody, and a longer frame;", .pieces = {6, 100}}, Delimited('\n', 2));
  CHECK(!reader.try_next());
  CHECK(**block_on(reader.next()) == "a");
  CHECK(**reader.try_next() == "b");
  CHECK(*block_on(reader.reader().read_until(", ")) == "body, ");
  reader.codec() = Delimited(';');
  CHECK(**block_on(reader.next()) == "and a longer frame");
  CHECK(!block_on(reader.next()));
}

TEST_CASE("a limit may be raised past the reader's first buffer") {
  FramedReader reader(Choppy{.bytes = "a\n" + std::string(200'000, 'x') + '\n'}, Delimited('\n', 1));
  CHECK(**block_on(reader.next()) == "a");
  reader.codec() = Delimited('\n', SIZE_MAX);
  CHECK((*block_on(reader.next()))->size() == 200'000);
}

TEST_CASE("a frame that the codec refuses leaves no byte in the stream") {
  FramedWriter writer(Choppy{}, Sentences());
  CHECK(writer.queue("a"));
  CHECK(writer.queue("b!").error() == std::errc::bad_message);
  CHECK_THROWS_WITH(block_on(writer.send("c?")).value(), "a question");
  CHECK(block_on(writer.send(std::string("d!"))).error() == std::errc::bad_message);
  CHECK(block_on(writer.send("e")));
  CHECK(writer.stream().flushed == 4);
  CHECK(writer.queue("f"));
  CHECK(block_on(writer.shutdown_write()));
  CHECK(writer.stream().bytes == "a.e.f.");
  CHECK(writer.stream().is_shut_down);

  FramedWriter delimited(Choppy(), Delimited("--"));
  CHECK(delimited.queue("a--b").error() == Errc::delimiter_in_frame);
  CHECK(delimited.queue("a-").error() == Errc::delimiter_in_frame);
  CHECK(delimited.queue("-a"));
  CHECK(delimited.buffered() == 4);
}

TEST_CASE("sends that are cancelled on a stalled or broken stream queue one frame at most") {
  Choppy sink{.pieces = {0}};
  FramedWriter writer(sink, Delimited('\n'));
  Poller poller;
  for (const char* frame : {"first", "second", "third"}) {
    auto send = writer.send(std::string(frame));
    CHECK(poller.poll(send).is_pending());
    CHECK(poller.cancel(send));
  }
  CHECK(writer.buffered() == 6);
  sink.error = std::make_error_code(std::errc::broken_pipe);
  CHECK(block_on(writer.send("fourth")).error() == std::errc::broken_pipe);
  CHECK(block_on(writer.shutdown_write()).error() == std::errc::broken_pipe);
  sink = {};
  CHECK(block_on(writer.flush()));
  CHECK(sink.bytes == "first\n");
}

TEST_CASE("a reader and a writer whose streams are always ready still yield") {
  Runtime runtime({.workers = 1});
  FramedReader long_frame(Choppy{.bytes = std::string(5000, 'x') + '\n', .pieces = {1}}, Delimited('\n'));
  FramedReader many_frames(Choppy{.bytes = std::string(5000, '\n')}, Delimited('\n'));
  FramedWriter writer(Choppy{.pieces = {1}}, Delimited('\n'));
  const auto read_all = [&]() -> Task<> {
    for (bool has_more = true; has_more;) has_more = (co_await many_frames.next()).has_value();
  };
  const auto yields = [&](auto future) {
    return runtime.block_on(select_biased(std::move(future), poll_fn([](Context&) -> Poll<void> { return ready; })))
               .index() == 1;
  };
  CHECK(yields(long_frame.next()));
  CHECK(yields(read_all()));
  CHECK(yields(writer.send(std::string(5000, 'x'))));
}

TEST_CASE("nonsense in a codec's options is a UsageError") {
  CHECK_THROWS_AS(LengthPrefixed({.limit = 0}), UsageError);
  CHECK_THROWS_AS(LengthPrefixed({.prefix_size = 0}), UsageError);
  CHECK_THROWS_AS(LengthPrefixed({.prefix_size = 9}), UsageError);
  CHECK_THROWS_AS(Delimited(""), UsageError);
  CHECK_THROWS_AS(Delimited('\n', 0), UsageError);
}

TEST_CASE("in a simulation, frames stay whole and in order when either side is cancelled at any wait") {
  for (const bool cancels_reader : {false, true}) {
    const auto test = [cancels_reader]() -> Task<> {
      const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
      FramedWriter writer(*co_await TcpStream::connect(listener.local_address()), LengthPrefixed());
      FramedReader reader(*co_await listener.accept(), LengthPrefixed());
      const Texts frames{"one", "", std::string(3000, 'x'), "four"};
      std::size_t sent = 0;
      Texts received;

      const auto send_all = [&]() -> Task<> {
        for (; sent < frames.size(); ++sent) (co_await writer.send(frames[sent])).value();
      };
      const auto receive_all = [&]() -> Task<> {
        while (std::optional<Result<std::string>> frame = co_await reader.next()) received.push_back(**frame);
      };
      const auto write = [&]() -> Task<> {
        if (cancels_reader) co_await send_all();
        if (!cancels_reader) static_cast<void>(co_await under_test(send_all()));
        (co_await writer.shutdown_write()).value();
      };
      const auto read = [&]() -> Task<> {
        if (cancels_reader) static_cast<void>(co_await under_test(receive_all()));
        co_await receive_all();
      };
      co_await join(write(), read());
      REQUIRE((received.size() == sent || received.size() == sent + 1));
      REQUIRE(std::equal(received.begin(), received.end(), frames.begin()));
    };
    CHECK(explore(test, {.seeds = 10, .cancel_at_each_wait = true}).runs > 10);
  }
}

}  // namespace
}  // namespace rouse::test
