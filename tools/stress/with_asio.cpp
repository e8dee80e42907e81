#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <thread>

#include <rouse/asio.hpp>

#include "settings.hpp"
#include "transfer.hpp"

namespace stress {
namespace {

namespace net = boost::asio;
using rouse::Task;

/// Gives an `AsioStream` the calls that a transfer uses.
struct AsioCalls {
  auto read(std::span<char> buffer) const {
    return stream->async_read_some(net::buffer(buffer.data(), buffer.size()), rouse::asio_token);
  }
  auto write(std::string_view bytes) const { return stream->async_write_some(net::buffer(bytes), rouse::asio_token); }

  rouse::AsioStream<rouse::UnixStream&>* stream;
};

/// One task reads from the stream while another writes, and the peer echoes.
Task<> use_an_asio_stream(Random random) {
  auto [near_end, far_end] = *rouse::UnixStream::pair();
  rouse::AsioStream<rouse::UnixStream&> stream(near_end);
  const AsioCalls calls{&stream};
  const std::string text = random.text(100'000);
  const auto echo = [&]() -> Task<> {
    auto sent = rouse::take(far_end, text.size());
    (co_await rouse::copy(sent, far_end)).value();
  };
  co_await together(send_in_pieces(calls, text, random.fork()), expect_text(calls, text, random.fork()), echo());
}

Task<> await_asio_timers(net::io_context& context, Random random) {
  net::steady_timer timer(context);
  for (int i = 0; i < 5; ++i) {
    timer.expires_after(random.up_to(300us));
    const rouse::Result<void> waited =
        co_await rouse::timeout(random.patience(300us), timer.async_wait(rouse::asio_token));
    require(waited ? std::chrono::steady_clock::now() >= timer.expiry() : waited.error() == rouse::Errc::elapsed,
            "an operation of Asio's ends in its own time, or times out");
  }
}

}  // namespace

void asio(ScenarioArgs args) {
  net::io_context context;
  auto work = net::make_work_guard(context);
  const std::jthread thread([&] { context.run(); });
  run_in_each_setting(args, [&](Tally&, Random random) {
    return together(use_an_asio_stream(random.fork()),
                    several(4, random.fork(), [&](int, Random own) { return await_asio_timers(context, own); }));
  });
  work.reset();

  int count = 0;  // only the strand protects this count
  {
    rouse::Runtime runtime({.workers = args.runtime.workers(), .on_unhandled_exception = fail_for_unhandled});
    const auto strand = net::make_strand(rouse::AsioExecutor(runtime.spawner()));
    for (int i = 0; i < 500; ++i) net::post(strand, [&count, i] { require(count++ == i, "a strand keeps its order"); });
  }
  require(count == 500, "a shutdown runs the handlers that were posted");
}

}  // namespace stress
