// usage: host PLUGIN. It knows nothing of rouse, and fails if dlclose() unmaps the code of the timer thread.
#include <dlfcn.h>

#include <cstdio>
#include <thread>

namespace {

/// Returns whether the library that holds rouse's code is still loaded afterwards.
bool use_and_close(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  if (plugin == nullptr) {
    std::puts(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps one message for each thread
    return false;
  }
  // glibc keeps a library while a thread has one of its thread_local objects to destroy, so this thread ends first.
  const void* address = nullptr;
  std::thread([&] { address = reinterpret_cast<const void* (*)()>(dlsym(plugin, "sleep_briefly"))(); }).join();
  dlclose(plugin);

  Dl_info library;
  if (dladdr(address, &library) != 0) return true;
  std::puts("The timer thread's code was unmapped.");
  return false;
}

}  // namespace

// The second round needs the timer thread to have survived the first.
int main(int argc, char** argv) { return argc == 2 && use_and_close(argv[1]) && use_and_close(argv[1]) ? 0 : 1; }
