// usage: host PLUGIN
// The host knows nothing of rouse, and fails if dlclose() unmaps rouse's code.
#include <dlfcn.h>

#include <cstdio>
#include <future>

namespace {

/// Returns whether the library that holds rouse's code is still loaded afterwards.
bool use_and_close(const char* path, bool with_timer) {
  void* plugin = dlopen(path, RTLD_NOW);
  if (plugin == nullptr) {
    std::puts(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps one message for each thread
    return false;
  }
  const void* address = reinterpret_cast<const void* (*)(bool)>(dlsym(plugin, "use_rouse"))(with_timer);
  dlclose(plugin);

  Dl_info library;
  if (dladdr(address, &library) != 0) return true;
  std::puts("The code of rouse was unmapped.");
  return false;
}

}  // namespace

// Each round's thread ends after the dlclose(). The first round has no timer, since glibc keeps a library loaded while
// a thread has one of the library's thread_local objects to destroy, as the timer thread does. The last round needs the
// timer thread to work after a dlclose().
int main(int argc, char** argv) {
  for (const bool with_timer : {false, true, true}) {
    if (argc != 2 || !std::async(std::launch::async, use_and_close, argv[1], with_timer).get()) return 1;
  }
}
