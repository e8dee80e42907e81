// A simulated disk that is slow, full or failing, and the limits of a simulated file.
#include <set>
#include <string>
#include <vector>

#include "fiber/stack_pool.hpp"
#include "sim/disk/machine.hpp"
#include "support/scratch_folder.hpp"

namespace rouse::test::disk_faults {
namespace {

void in_simulation(const std::function<void()>& body, std::uint64_t seed = 1) { simulate(seed, fiber(body)); }

TEST_CASE("each host has a disk of its own, which starts with /tmp and stamps files with the host's clock") {
  in_simulation([] {
    const DiskMachine machine;
    CHECK(*wait(fs::list(".")) == Strings{"tmp"});
    wait(fs::write("f", "test")).value();
    CHECK(machine.read("/f") == "-");
    machine.host.advance_clock(48h);
    machine.run([] {
      const File file = *wait(File::open("/../f", {.create = true, .permissions = 0660}));
      CHECK(file.native_handle() == -1);
      wait(fs::replace("f", "db")).value();
      const fs::Status status = *wait(fs::status("f"));
      CHECK(status.permissions == 0640);
      CHECK(std::chrono::floor<std::chrono::days>(status.modified) ==
            std::chrono::sys_days(std::chrono::January / 3 / 2026));
    });
    CHECK(*wait(fs::read("/f")) == "test");
    CHECK(wait(fs::status(std::string(256, 'x'))).error() == std::errc::filename_too_long);
    CHECK(wait(fs::remove("/")).error() == std::errc::device_or_resource_busy);
  });
}

TEST_CASE("a full disk writes what fits, and has space again once a removed file is closed") {
  in_simulation([] {
    current_host().set_disk({.capacity = 1000});
    File file = durable_file("f");
    CHECK(wait(file.write_all(std::string(1001, 'x'))).error() == std::errc::no_space_on_device);
    CHECK(*wait(file.size()) == 1000);
    CHECK(wait(file.write_at("overwritten", 505)).has_value());
    CHECK(wait(fs::replace("f", "y")).error() == std::errc::no_space_on_device);
    CHECK(*wait(fs::list("/")) == Strings{"f", "tmp"});
    wait(file.truncate(999)).value();
    CHECK(wait(fs::write("g", "y")).has_value());
    wait(fs::remove("f")).value();
    CHECK(wait(fs::write("g", "yy")).error() == std::errc::no_space_on_device);
    file = {};
    CHECK(wait(fs::write("g", std::string(1000, 'y'))).has_value());
  });
}

TEST_CASE("a hole takes neither space nor memory") {
  in_simulation([] {
    current_host().set_disk({.capacity = 1000});
    const File file = durable_file("f");
    constexpr std::uint64_t far = std::uint64_t{1} << 62;
    wait(file.write_at("x", far)).value();
    wait(file.sync()).value();
    std::string bytes(4, '.');
    CHECK(*wait(file.read_at(bytes, far - 2)) == 3);
    CHECK(bytes == std::string("\0\0x.", 4));
    CHECK(wait(file.write_at("xx", INT64_MAX - 1)).error() == std::errc::invalid_argument);
    const File direct = *wait(File::open("f", {.direct = true}));
    CHECK(wait(direct.read_at(bytes, 0)).error() == std::errc::invalid_argument);
  });
}

TEST_CASE("a system call takes up to longest_delay, and fails with the chance of errors") {
  in_simulation([] {
    const File file = durable_file("f", "x");
    current_host().set_disk({.longest_delay = 1s, .errors = 0.25});
    std::string byte = ".";
    std::set<Clock::duration> delays;
    int failures = 0;
    for (int round = 0; round < 200; ++round) {
      const auto before = Clock::now();
      const std::error_code error =
          round % 2 == 0 ? wait(file.read_at(byte, 0)).error() : wait(file.write_at("x", 0)).error();
      delays.insert(Clock::now() - before);
      failures += error == std::errc::io_error ? 1 : 0;
    }
    CHECK(*delays.begin() < 100ms);
    CHECK((*delays.rbegin() > 900ms && *delays.rbegin() <= 1s));
    CHECK((failures > 25 && failures < 75));
  });
}

TEST_CASE("a cancelled write never starts or is waited for, and a cancelled read loses no byte") {
  const std::set<std::string> outcomes = disk_outcomes(40, [](DiskMachine&) {
    const File file = durable_file("f", "ab");
    std::string byte = ".";
    if (!wait(timeout(100us, file.read(byte)))) wait(file.read(byte)).value();
    CHECK(byte == "a");
    wait(select(file.write_at("c", 1), yield_now()));
    const std::string drained = *wait(fs::read("f"));
    wait(sleep(1s));
    CHECK(*wait(fs::read("f")) == drained);
    return drained;
  });
  CHECK(outcomes == std::set<std::string>{"ab", "ac"});
}

TEST_CASE("512 calls run at once, and the others wait without a stack and can be cancelled") {
  for (const bool cancels : {false, true}) {
    in_simulation([&] {
      const File file = *wait(File::open("f", {.create = true, .append = true}));
      current_host().set_disk({.longest_delay = 1000h});
      const std::size_t stacks_before = detail::stacks_mapped();
      std::vector<JoinHandle<Result<void>>> writes;
      while (writes.size() < 800) writes.push_back(spawn(file.write_all("x")));
      wait(sleep(1ms));
      CHECK(detail::stacks_mapped() < stacks_before + 600);
      for (auto& write : writes) {
        if (cancels) write.cancel();
      }
      wait(sleep(2001h));
      CHECK(*wait(file.size()) == (cancels ? 512 : 800));
    });
  }
}

TEST_CASE("send_to sends a simulated file to a simulated socket") {
  in_simulation([] {
    const std::string text = "head" + std::string(300'000, 'x') + "tail";
    const File file = durable_file("f", text);
    const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
    const TcpStream client = *wait(TcpStream::connect(listener.local_address()));
    const TcpStream server = *wait(listener.accept());
    std::string received(text.size(), '.');
    auto receiving = spawn(client.read_exact(received));
    CHECK(*wait(file.send_to(server, 0, 2)) == 2);
    CHECK(*wait(file.send_to(server, 2)) == text.size() - 2);
    wait(receiving).value();
    CHECK((received == text));
  });
}

TEST_CASE("a File stays on its own side of a simulation, and in the process that opened it") {
  const ScratchFolder scratch;
  const File real = *block_on(File::open(scratch / "f", {.create = true}));
  File escaped;
  in_simulation([&] {
    CHECK_MISUSE(static_cast<void>(wait(real.size())), "a File from outside is real I/O");
    CHECK_MISUSE(static_cast<void>(File::adopt(0)), "an adopted File is real I/O");
    CHECK_MISUSE(static_cast<void>(wait(fs::read("/proc/self/stat"))), "/proc/self/stat is real I/O");
    const DiskMachine machine;
    machine.run([&] { escaped = durable_file("f"); });
    CHECK_MISUSE(static_cast<void>(wait(escaped.size())), "by another host");
    escaped = durable_file("f");
  });
  CHECK_MISUSE(static_cast<void>(block_on(escaped.size())), "outside its simulation");
}

}  // namespace
}  // namespace rouse::test::disk_faults
