// The same seeded calls go to the kernel and to a simulated disk, and must give the same answers.
#include <array>
#include <string>

#include <rouse/rouse.hpp>

#include "sim/random_generator.hpp"
#include "sim/seeds.hpp"
#include "support/scratch_folder.hpp"

namespace rouse::test::like_linux {
namespace {

std::string show(const std::string& text) { return text; }
std::string show(std::uint64_t number) { return std::to_string(number); }
std::string show(const File&) { return "open"; }
std::string show(const fs::Status& status) { return status.is_file ? show(status.size) : "directory"; }
std::string show(const Strings& names) {
  std::string text;
  for (const std::string& name : names) text += name + ' ';
  return text;
}

template <class Value>
std::string outcome(const Result<Value>& result) {
  if (!result) return result.error().message();
  if constexpr (std::is_void_v<Value>) {
    return "done";
  } else {
    return show(*result);
  }
}

/// Runs on a fiber, and makes random calls below `folder`.
class Caller {
 public:
  Caller(std::uint64_t seed, std::string folder) : random_(seed), folder_(std::move(folder)) {}

  Strings run() {
    wait(fs::create_directories(folder_)).value();
    for (File& file : files_) file = *wait(File::open(folder_ + "/b", {.create = true}));
    Strings log;
    for (int step = 0; step < 150; ++step) log.push_back(random_.one_in(2) ? call_on_paths() : call_on_file());
    return log;
  }

 private:
  // No path leads out of the folder.
  std::string pick_path() {
    static constexpr std::array paths{"a",  "a",  "b",   "b",    "c",     "a/a",    "a/b", "a/b",  "b/a",
                                      "a/", "b/", "c/c", "a//b", "./a/a", "a/../b", "a/.", "a/a/c"};
    return paths.at(random_.below(paths.size()));
  }

  std::string pick_bytes() {
    std::string bytes(random_.below(1200), ' ');
    const std::uint64_t first = random_.below(26);
    for (std::size_t index = 0; index < bytes.size(); ++index)
      bytes[index] = static_cast<char>('a' + (first + index) % 26);
    return bytes;
  }

  std::string call_on_paths() {
    const std::string name = pick_path();
    std::string other = pick_path();
    // Versions of Linux differ on the error for a rename of a file onto its own directory, if that ends in a slash.
    if (other.ends_with('/') && name.find(other) != std::string::npos) other.pop_back();
    const std::string path = folder_ + '/' + name;
    const std::string bytes = pick_bytes();
    switch (random_.below(12)) {
      case 0:
        return "read " + name + ": " + outcome(wait(fs::read(path, 2000)));
      case 1:
        return "write " + name + ": " + outcome(wait(fs::write(path, bytes)));
      case 2:
        return "replace " + name + ": " + outcome(wait(fs::replace(path, bytes)));
      case 3:
      case 4:
        return "rename " + name + ' ' + other + ": " + outcome(wait(fs::rename(path, folder_ + '/' + other)));
      case 5:
        return "remove " + name + ": " + outcome(wait(fs::remove(path)));
      case 6:
        return "remove_all " + name + ": " + outcome(wait(fs::remove_all(path)));
      case 7:
        return "create_directories " + name + ": " + outcome(wait(fs::create_directories(path)));
      case 8:
        return "list " + name + ": " + outcome(wait(fs::list(path)));
      case 9:
        return "status " + name + ": " + outcome(wait(fs::status(path)));
      default:
        return open(name);
    }
  }

  std::string open(const std::string& name) {
    static constexpr std::array<OpenOptions, 6> kinds{
        {{}, {.write = true}, {.create = true}, {.create_new = true}, {.truncate = true}, {.append = true}}};
    const std::size_t kind = random_.below(kinds.size());
    const Result<File> opened = wait(File::open(folder_ + '/' + name, kinds.at(kind)));
    // The size and the position of a directory differ between file systems.
    if (opened && wait(fs::status(folder_ + '/' + name))->is_file)
      files_.at(kinds.at(kind).append ? 0 : 1 + kind % 2) = *opened;
    return "open " + name + ' ' + show(kind) + ": " + outcome(opened);
  }

  std::string call_on_file() {
    const std::size_t index = random_.below(files_.size());
    File& file = files_.at(index);
    std::string bytes = pick_bytes() + '.';
    const std::uint64_t offset = random_.below(2500);
    const auto with_bytes = [&](const Result<std::size_t>& count) { return outcome(count) + bytes; };
    switch (random_.below(8)) {
      case 0:
        return "read: " + with_bytes(wait(file.read(bytes)));
      case 1:
        return "read_at: " + with_bytes(wait(file.read_at(bytes, offset)));
      case 2:
        return "write: " + outcome(wait(file.write(bytes)));
      case 3:
        return index == 0 ? outcome(wait(file.sync())) : "write_at: " + outcome(wait(file.write_at(bytes, offset)));
      case 4:
        return "truncate: " + outcome(wait(file.truncate(offset)));
      case 5:
        return "size: " + outcome(wait(file.size()));
      case 6:
        wait(write_all(file, bytes)).value();
        return "flush: " + outcome(wait(flush(file)));
      default:
        return "seek: " +
               outcome(wait(file.seek(static_cast<std::int64_t>(offset) - 1000, static_cast<SeekFrom>(offset % 3))));
    }
  }

  detail::RandomGenerator random_;
  std::string folder_;
  std::array<File, 3> files_;  ///< Only the first may append.
};

TEST_CASE("a simulated disk answers as Linux does") {
  const ScratchFolder scratch;
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    CAPTURE(seed);
    const std::string folder = scratch / std::to_string(seed);
    const auto calls = [&] { return Caller(seed, folder).run(); };
    const Strings simulated = simulate(seed, fiber(calls));
    REQUIRE(!std::filesystem::exists(folder));
    const Strings real = block_on(fiber(calls));
    const auto [ours, theirs] = std::ranges::mismatch(simulated, real);
    if (ours != simulated.end()) CHECK(*ours == *theirs);
  }
}

}  // namespace
}  // namespace rouse::test::like_linux
