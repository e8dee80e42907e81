// Mistakes that compile with a warning, beside the correct forms that must compile without one.
#include <array>
#include <chrono>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rouse/rouse.hpp>
#include <rouse/tls/stream.hpp>

using namespace std::chrono_literals;
using namespace rouse;

// Each expectation must stay on the line that it is about.
// clang-format off

std::string text();
template <class T> T make();
template <class T> T& some();
Task<> work();
Task<Result<int>> may_fail();

void stored_temporary_bytes(TcpStream& tcp, UdpSocket& udp, UnixDatagram& local, File& file, DuplexStream& memory) {
  auto a = tcp.write(text());  // expect from clang: temporary
  auto b = tcp.write_all(text() + "\n");  // expect from clang: temporary
  auto c = tcp.write_all(std::vector<char>(4));  // expect from clang: temporary
  auto d = tcp.write_all(std::array<char, 4>());  // expect from clang: temporary
  auto e = udp.send(text());  // expect from clang: temporary
  auto f = udp.send_to(text(), {});  // expect from clang: temporary
  auto g = local.send_to(text(), "path");  // expect from clang: temporary
  auto h = local.send_with_fds(text(), {});  // expect from clang: temporary
  auto i = some<UnixStream>().send_with_fds(text(), {});  // expect from clang: temporary
  auto j = file.write(text());  // expect from clang: temporary
  auto k = file.write_at(text(), 0);  // expect from clang: temporary
  auto l = fs::write("path", text());  // expect from clang: temporary
  auto m = fs::replace("path", text());  // expect from clang: temporary
  auto n = memory.write_all(text());  // expect from clang: temporary
  auto o = standard_output().write_all(text());  // expect from clang: temporary
  auto tls = some<TlsStream<TcpStream>>().write_all(text());  // expect from clang: temporary
  [[maybe_unused]] auto p = write_all(tcp, text());  // expect from clang: temporary
  [[maybe_unused]] auto q = some<BufferedWriter<TcpStream>>().write_all(text());  // expect from clang: temporary
  [[maybe_unused]] const Bytes r = text();  // expect from clang: temporary
  [[maybe_unused]] const RunOptions s{.directory = text()};  // expect from clang: temporary
}

Task<> reads_into_temporaries(TcpStream& tcp) {
  auto a = tcp.read(text());  // expect: store the buffer in a variable
  (co_await read_exact(tcp, std::vector<char>(4))).value();  // expect: store the buffer in a variable
}

auto returned_temporary(TcpStream& tcp) {
  return tcp.write_all(text());  // expect from clang: temporary
}

auto returned_local(TcpStream& tcp) {
  std::array<char, 4> buffer{};
  return tcp.read(buffer);  // expect from clang: stack memory
}

void stored_temporary_objects(TcpStream& tcp) {
  [[maybe_unused]] auto a = Mutex<int>().lock();  // expect from clang: temporary
  [[maybe_unused]] auto b = RwLock<int>().read();  // expect from clang: temporary
  [[maybe_unused]] auto c = Semaphore(1).acquire();  // expect from clang: temporary
  [[maybe_unused]] auto d = Event().wait();  // expect from clang: temporary
  [[maybe_unused]] auto e = Notify().wait();  // expect from clang: temporary
  [[maybe_unused]] auto f = Barrier(2).wait();  // expect from clang: temporary
  [[maybe_unused]] auto g = make<Sender<int>>().send(1);  // expect from clang: temporary
  [[maybe_unused]] auto h = make<Receiver<int>>().recv();  // expect from clang: temporary
  [[maybe_unused]] auto i = make<WatchReceiver<int>>().changed();  // expect from clang: temporary
  [[maybe_unused]] auto j = make<BroadcastReceiver<int>>().recv();  // expect from clang: temporary
  [[maybe_unused]] auto k = make<OneshotReceiver<int>>().recv();  // expect from clang: temporary
  [[maybe_unused]] auto l = make<Generator<int>>().next();  // expect from clang: temporary
  [[maybe_unused]] auto m = TaskSet<>().next();  // expect from clang: temporary
  [[maybe_unused]] auto n = interval(1s).tick();  // expect from clang: temporary
  [[maybe_unused]] auto o = make<RateLimiter>().acquire();  // expect from clang: temporary
  [[maybe_unused]] auto p = BufferedReader(tcp).read_line();  // expect from clang: temporary
  [[maybe_unused]] auto q = BufferedWriter(tcp).flush();  // expect from clang: temporary
  [[maybe_unused]] auto r = make<FramedReader<TcpStream, LengthPrefixed>>().next();  // expect from clang: temporary
#ifdef __clang__  // Newer versions of g++ warn of this too, and g++ 12 does not.
  [[maybe_unused]] auto&& s = make<Result<std::string>>().value();  // expect from clang: temporary
#endif
}

// clang warns once for each type of future, so the types differ.
void spawned_temporary_bytes(TcpStream& tcp, Runtime& runtime, Scope& scope, TaskSet<Result<void>>& set) {
  spawn(tcp.write_all(text()));  // expect: spawn a coroutine that owns the bytes
  auto handle = spawn(tcp.write(text()));  // expect: spawn a coroutine that owns the bytes
  spawn(timeout(1s, tcp.write_all(text())));  // expect: spawn a coroutine that owns the bytes
  spawn(join(work(), tcp.write_all(text())));  // expect: spawn a coroutine that owns the bytes
  try_spawn(fs::write("path", text())).value();  // expect: spawn a coroutine that owns the bytes
  runtime.spawn(timeout(1s, some<File>().write_all(text())));  // expect: spawn a coroutine that owns the bytes
  runtime.spawner().spawn(some<UdpSocket>().send_to(text(), {}));  // expect: spawn a coroutine that owns the bytes
  scope.spawn(standard_output().write_all(text()));  // expect: spawn a coroutine that owns the bytes
  spawn(some<TlsStream<TcpStream>>().write(text()));  // expect: spawn a coroutine that owns the bytes
  set.spawn(tcp.write_all(text()));  // expect: spawn a coroutine that owns the bytes
}

/// A view of the user's own, which rouse knows nothing about.
struct Slice {
  char* data() const;
  std::size_t size() const;
  ~Slice();
};

Task<> correct_borrowing(TcpStream& tcp, std::string kept) {
  (co_await tcp.write_all(kept + "\n")).value();
  (co_await timeout(1s, fs::write("path", text()))).value();
  const auto line = co_await BufferedReader(tcp).read_line();
  [[maybe_unused]] const auto written = block_on(tcp.write_all(text()));
  auto a = tcp.write_all(kept);
  auto b = tcp.write_all("a literal");
  auto c = tcp.write_all(std::string_view(kept).substr(1));
  auto d = tcp.read(std::span(kept).first(1));
  auto e = tcp.read(make<Slice>());
  auto f = tcp.write_all(make<Slice>());
  auto g = tcp.read(std::ranges::subrange(kept.begin() + 1, kept.end()));
  spawn(tcp.write_all(std::ranges::subrange(kept.begin() + 1, kept.end())));
  const std::string moved = make<Result<std::string>>().value();
  [[maybe_unused]] const std::string_view copied = make<Result<std::string_view>>().value();
  spawn(tcp.write_all("a literal"));
  spawn([&tcp, kept] { return tcp.write_all(kept); });
}

auto returned_view(TcpStream& tcp, std::string_view bytes) { return tcp.write_all(bytes); }

Task<> never_awaited(TcpStream& tcp, std::string kept) {
  const auto nothing = [] {};
  work();  // expect: until it is awaited
  sleep(1s);  // expect: until it is awaited
  yield_now();  // expect: until it is awaited
  tcp.write_all(kept);  // expect: until it is awaited
  tcp.write_all(text());  // expect: until it is awaited
  fs::write("path", text());  // expect: until it is awaited
  some<TlsStream<TcpStream>>().flush();  // expect: until it is awaited
  copy(tcp, tcp);  // expect: until it is awaited
  some<BufferedReader<TcpStream>>().read_line();  // expect: until it is awaited
  some<BufferedWriter<TcpStream>>().flush();  // expect: until it is awaited
  some<Mutex<>>().lock();  // expect: until it is awaited
  some<Event>().wait();  // expect: until it is awaited
  some<Sender<int>>().send(1);  // expect: until it is awaited
  some<Receiver<int>>().recv();  // expect: until it is awaited
  some<TaskSet<>>().next();  // expect: until it is awaited
  some<Host>().crash();  // expect: until it is awaited
  join(work(), work());  // expect: until it is awaited
  select(work(), work());  // expect: until it is awaited
  timeout(1s, work());  // expect: until it is awaited
  shield(work());  // expect: until it is awaited
  scope([](Scope&) { return work(); });  // expect: until it is awaited
  spawn_blocking(nothing);  // expect: until it is awaited
  fiber(nothing);  // expect: until it is awaited
  // Before g++ 13 the next two futures have another type, because their closures have destructors.
  retry({}, [kept] { return may_fail(); });  // expect: until it is awaited
  parallel_for(0, 1, [kept](int) {});  // expect: until it is awaited
  spawn(work());
  spawn([kept] { return work(); });
  co_return;
}

Task<> never_looked_at(TcpStream& tcp, Runtime& runtime) {
  tcp.set_no_delay();  // expect: this may be an error
  some<Sender<int>>().try_send(1);  // expect: this may be an error
  try_spawn(work());  // expect: this may be an error
  block_on(may_fail());  // expect: this may be an error
  runtime.block_on(may_fail());  // expect: this may be an error
  wait(may_fail());  // expect: this may be an error
  co_await may_fail();  // expect from clang: this may be an error
  co_await tcp.write_all("bytes");  // expect from clang: this may be an error
  co_await timeout(1s, work());  // expect from clang: this may be an error
  static_cast<void>(co_await may_fail());
}
