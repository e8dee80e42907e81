// Uses each of the library's own dependencies, and prints its version.
#include <cstdio>

#include <rouse/rouse.hpp>

int main() {
  rouse::Runtime runtime({.workers = 1});
  const rouse::Dump dump = runtime.block_on(rouse::fiber([&] {
    rouse::wait(rouse::sleep(std::chrono::milliseconds(1)));
    return runtime.dump();
  }));
  std::printf("%d.%d.%d\n", ROUSE_VERSION_MAJOR, ROUSE_VERSION_MINOR, ROUSE_VERSION_PATCH);
  return dump.tasks == 1 && !rouse::to_json(dump).empty() ? 0 : 1;
}
