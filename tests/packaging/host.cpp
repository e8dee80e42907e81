#include "plugin.hpp"

int main() {
  const rouse::TaskLocal<int> local;
  const auto all_agree = [&] {
    const LibraryState own = read_library_state(local);
    return own.task != nullptr && own.local != nullptr && first_plugin(local) == own && second_plugin(local) == own;
  };
  return rouse::Runtime({.workers = 2}).block_on(local.with(1, rouse::fiber(all_agree))) ? 0 : 1;
}
