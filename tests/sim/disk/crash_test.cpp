// What a simulated disk keeps through a crash. Most tests list every outcome, so each one must occur, and no other may.
#include <csignal>
#include <ranges>
#include <set>
#include <string>

#include "sim/disk/machine.hpp"

namespace rouse::test::disk_crash {
namespace {

using Outcomes = std::set<std::string>;

/// Each letter stands for a sector that is full of it.
std::string sectors(std::string_view letters) {
  std::string text;
  for (const char letter : letters) text.append(512, letter);
  return text;
}

/// The reverse of `sectors`, with 0 for a sector of zeros.
std::string letters(const std::string& text) {
  std::string found;
  for (std::size_t at = 0; at < text.size(); at += 512) found += text[at];
  CHECK((sectors(found) == text));
  std::ranges::replace(found, '\0', '0');
  return found;
}

/// Runs `change`, crashes, and shows the contents of the files.
Outcomes after_crash(const Strings& paths, const std::function<void()>& change) {
  return disk_outcomes(80, [&](DiskMachine& machine) {
    machine.run(change);
    machine.reboot();
    std::string shown;
    for (const std::string& path : paths) {
      const std::string text = machine.read(path);
      shown += text.size() < 512 ? text : letters(text);
    }
    return shown;
  });
}

TEST_CASE("a crash loses, tears and reorders unsynced writes, and keeps synced ones") {
  CHECK(after_crash({"f"}, [] { wait(durable_file("f", sectors("aaa")).write_at(sectors("bb"), 512)).value(); }) ==
        Outcomes{"aaa", "aba", "aab", "abb"});
  CHECK(after_crash({"f"}, [] {
          const File file = durable_file("f");
          wait(file.write_all(sectors("a"))).value();
          wait(file.sync()).value();
          wait(file.write_all(sectors("b"))).value();
          wait(file.write_all(sectors("c"))).value();
        }) == Outcomes{"a", "ab", "abc", "a0c", "ab0", "a00"});
  CHECK(after_crash({"f"}, [] { wait(durable_file("f", "abc").truncate(1)).value(); }) == Outcomes{"abc", "a"});
}

TEST_CASE("a name survives a crash for certain only once its directory is synced") {
  const auto create = [](const std::string& path) {
    wait(fs::write(path, "x")).value();
    sync_path(path);
  };
  CHECK(after_crash({"f", "g"}, [&] { create("f"), create("g"); }) == Outcomes{"--", "x-", "-x", "xx"});
  CHECK(after_crash({"f", "tmp/g"}, [&] { create("tmp/g"), create("f"), sync_path("/"); }) == Outcomes{"x-", "xx"});
  CHECK(after_crash({"f"}, [] { durable_file("f", "x"), wait(fs::remove("f")).value(); }) == Outcomes{"x", "-"});
  CHECK(after_crash({"d/f"}, [] { wait(fs::create_directories("d")).value(), durable_file("d/f", "x"); }) ==
        Outcomes{"x", "-"});
}

TEST_CASE("a rename is atomic, and never leaves a synced file without a name") {
  CHECK(after_crash({"log", "old"}, [] {
          durable_file("log", "1");
          wait(fs::rename("log", "old")).value();
          wait(fs::write("log", "2")).value();
          sync_path("log");
        }) == Outcomes{"1-", "-1", "21"});
  CHECK(after_crash({"f", "d/f"}, [] {
          durable_file("f", "x");
          wait(fs::create_directories("d")).value();
          wait(fs::rename("f", "d/f")).value();
        }) == Outcomes{"x-", "-x"});
  CHECK(after_crash({"tmp/d/f", "d/f"}, [] {
          wait(fs::create_directories("tmp/d")).value();
          sync_path("tmp");
          durable_file("tmp/d/f", "x");
          wait(fs::rename("tmp/d", "d")).value();
          wait(fs::rename("tmp", "d/tmp")).value();
        }) == Outcomes{"x-", "-x"});
}

/// The contents of the files in and below `path`.
std::string contents_below(const std::string& path) {
  const Result<Strings> names = wait(fs::list(path));
  if (!names) return *wait(fs::read(path));
  std::string found;
  for (const std::string& name : *names) found += contents_below(std::string(path).append("/").append(name));
  return found;
}

/// Renames, creates, syncs or removes something, but neither removes nor replaces a file.
void shuffle_names() {
  const auto pick = [] { return Strings{"a", "b", "c", "d", "a/a", "a/b", "b/a", "c/a", "d/a"}.at(random(9)); };
  const std::string path = pick();
  const std::string other = pick();
  const Result<fs::Status> status = wait(fs::status(path));
  if (!status) {
    static_cast<void>(wait(random(8) == 0 ? fs::create_directories(path) : fs::rename(other, path)));
  } else if (status->is_directory && !wait(fs::remove(path))) {
    sync_path(path);
  }
}

TEST_CASE("after any renames and crashes, each synced file has exactly one name") {
  CHECK(disk_outcomes(8, [](DiskMachine& machine) {
          machine.run([] { durable_file("a", "1"), durable_file("b", "2"); });
          for (const int step : std::views::iota(0, 100)) {
            machine.run(shuffle_names);
            if (step % 20 == 19) machine.reboot();
          }
          std::string found;
          machine.run([&] { found = contents_below("/"); });
          std::ranges::sort(found);
          return found;
        }) == Outcomes{"12"});
}

TEST_CASE("a rename without a sync of the file can leave it empty") {
  CHECK(after_crash({"f"}, [] {
          durable_file("f", "old");
          wait(fs::write("new", "new")).value();
          wait(fs::rename("new", "f")).value();
          sync_path(".");
        }) == Outcomes{"", std::string(3, '\0'), "new"});
}

TEST_CASE("a sync covers only what was written before it began, and nothing if the host crashes first") {
  const Outcomes outcomes = disk_outcomes(40, [](DiskMachine& machine) {
    const bool crashes_first = random(2) == 0;
    machine.start([&] {
      const File file = durable_file("f", sectors("aa"));
      wait(file.write_at(sectors("b"), 0)).value();
      machine.host.set_disk({.longest_delay = 1000h});
      auto syncing = spawn(file.sync());
      wait(sleep(1ms));
      machine.host.set_disk({});
      wait(file.write_at(sectors("c"), 512)).value();
      wait(syncing).value();
    });
    wait(sleep(crashes_first ? 1s : 1001h));
    const auto before = Clock::now();
    machine.reboot();
    CHECK(Clock::now() - before < 1s);
    return (crashes_first ? "during " : "after ") + letters(machine.read("f"));
  });
  CHECK(outcomes.contains("during aa"));
  CHECK(outcomes.contains("after ba"));
  CHECK(!outcomes.contains("after aa"));
  CHECK(!outcomes.contains("after ac"));
}

TEST_CASE("fs::replace leaves the old content or the new, whenever the host crashes and whatever fails") {
  const Outcomes outcomes = disk_outcomes(200, [](DiskMachine& machine) {
    machine.run([] { durable_file("f", sectors("aaa")); });
    machine.host.set_disk({.errors = 0.1});
    bool is_done = false;
    machine.start([&] { is_done = wait(fs::replace("f", sectors("bb"))).has_value(); });
    wait(sleep(std::chrono::microseconds(random(5000))));
    machine.reboot();
    machine.host.set_disk({});
    const bool has_litter = wait(machine.host.spawner().spawn(fs::list("/")))->size() > 2;
    return letters(machine.read("f")) + (is_done ? " done" : "") + (has_litter ? " litter" : "");
  });
  CHECK(outcomes == Outcomes{"aaa", "aaa litter", "bb", "bb done"});
}

TEST_CASE("the writes of a killed process stay in the page cache, unsynced") {
  CHECK(disk_outcomes(20, [](DiskMachine& machine) {
          machine.run([] { wait(durable_file("f", "a").write_at("b", 0)).value(); });
          machine.host.signal(SIGKILL);
          machine.host.restart();
          CHECK(machine.read("f") == "b");
          machine.reboot();
          return machine.read("f");
        }) == Outcomes{"a", "b"});
}

TEST_CASE("a dead process changes nothing, by a call under way, by a destructor or in its drain") {
  CHECK(disk_outcomes(10, [](DiskMachine& machine) {
          Strings errors;
          const auto clean_up = [&] {
            errors.push_back(wait(fs::write("f", "late")).error().message());
            errors.push_back(wait(fs::remove("f")).error().message());
          };
          const auto work = [&] {
            File file = durable_file("f", "a");
            machine.host.set_disk({.longest_delay = 1000h});
            wait(write_all(file, "under way")).value();
            wait(stay_up());
          };
          machine.host.spawner().spawn(finally(fiber(work), fiber(clean_up)));
          wait(sleep(1s));
          random(2) == 0 ? machine.host.signal(SIGKILL) : wait(machine.host.crash());
          wait(machine.host.stopped());
          CHECK(errors == Strings(2, "Input/output error"));
          machine.host.restart();
          return machine.read("f");
        }) == Outcomes{"a"});
}

TEST_CASE("after a failed sync, reads see bytes that no later sync puts on the disk") {
  CHECK(disk_outcomes(20, [](DiskMachine& machine) {
          machine.run([&] {
            const File file = durable_file("f", "a");
            const File other = *wait(File::open("f"));
            wait(file.write_at("b", 0)).value();
            machine.host.set_disk({.errors = 1});
            CHECK(wait(file.sync()).error() == std::errc::io_error);
            machine.host.set_disk({});
            CHECK(wait(file.sync()).has_value());
            CHECK(wait(other.sync()).error() == std::errc::io_error);
          });
          CHECK(machine.read("f") == "b");
          machine.reboot();
          return machine.read("f");
        }) == Outcomes{"a", "b"});
}

TEST_CASE("the timeline names each error and each loss") {
  const auto story = [] {
    const DiskMachine machine;
    machine.run([&] {
      durable_file("removed");
      durable_file("old");
      const File file = durable_file("f");
      wait(file.write_all(sectors("ab"))).value();
      wait(fs::remove("removed")).value();
      wait(fs::rename("old", "new")).value();
      wait(fs::write("tmp/g", "")).value();
      machine.host.set_disk({.errors = 1});
      CHECK(!wait(file.write_all("x")));
    });
    machine.reboot();
  };
  std::string text;
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Timeline timeline;
    simulate(seed, fiber(story), {.timeline = &timeline});
    text += to_string(timeline);
  }
  for (const char* line :
       {"gets an I/O error from a write of /f", "loses 2 of 2 unsynced changes to /f", "loses the removal of /removed",
        "loses the rename of /old to /new", "loses the creation of /tmp/g"})
    CHECK(text.find(line) != std::string::npos);
}

TEST_CASE("the deepest path fits on a fiber's stack when it is crashed, removed or destroyed") {
  std::string path;
  while (path.size() < 4000) path += "/a";
  disk_outcomes(1, [&](DiskMachine& machine) {
    machine.run([&] {
      wait(fs::create_directories(path)).value();
      durable_file("f", "x");
      wait(fs::rename("f", path + "/f")).value();
      sync_path("/");
      wait(fs::write(path + "/g", "unsynced")).value();
    });
    machine.reboot();
    CHECK(machine.read(path + "/f") == "x");
    machine.run([] { wait(fs::remove_all("/a/a/a")).value(); });
    CHECK(machine.read(path + "/f") == "-");
    machine.run([&] { wait(fs::create_directories(path)).value(); });
    return "";
  });
}

TEST_CASE("old changes are written back in time, so a program that never syncs does not keep them all") {
  disk_outcomes(4, [](DiskMachine& machine) {
    machine.run([] {
      const File file = durable_file("f", sectors("a"));
      wait(fs::write("early", "")).value();
      for (int round = 0; round < 25; ++round) wait(file.write_at(sectors(std::string(64, 'b')), 0)).value();
      for (int round = 0; round < 550; ++round) wait(fs::write("g", "")).value(), wait(fs::remove("g")).value();
    });
    machine.reboot();
    CHECK(letters(machine.read("f")) == std::string(64, 'b'));
    CHECK(machine.read("early").empty());
    return "";
  });
}

}  // namespace
}  // namespace rouse::test::disk_crash
