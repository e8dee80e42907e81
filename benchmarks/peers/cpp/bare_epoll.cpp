// The echo workload with no runtime at all: the floor that the kernel sets for an epoll design.
// Each worker owns an epoll set and both ends of its connections, so nothing crosses from one CPU to another.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "peer.hpp"

struct End {
  int fd;
  int replies_due;  // negative on the server's end
};

static long checked(long result) {
  if (result < 0) std::perror("bare_epoll"), std::exit(1);
  return result;
}

static std::uint64_t run(int connections) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0), poller = epoll_create1(0), on = 1;
  checked(bind(listener, generic, size)), checked(listen(listener, 64));
  checked(getsockname(listener, generic, &size));
  char buffer[1024] = {};
  std::vector<End> ends;
  for (int i = 0; i < connections; ++i) {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    checked(connect(client, generic, size));
    ends.push_back({client, 2000});
    ends.push_back({static_cast<int>(checked(accept(listener, nullptr, nullptr))), -1});
  }
  for (End& end : ends) {
    setsockopt(end.fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    epoll_event interest{EPOLLIN | EPOLLET, {&end}};
    checked(epoll_ctl(poller, EPOLL_CTL_ADD, end.fd, &interest));
    if (end.replies_due > 0) checked(send(end.fd, buffer, 64, 0));
  }
  std::uint64_t bytes = 0;
  for (epoll_event events[128]; connections > 0;) {
    for (long i = 0, n = checked(epoll_wait(poller, events, 128, -1)); i < n; ++i) {
      End& end = *static_cast<End*>(events[i].data.ptr);
      const long got = checked(recv(end.fd, buffer, sizeof buffer, 0));
      if (end.replies_due > 0) bytes += got;
      if (end.replies_due > 0 && --end.replies_due == 0)
        --connections;
      else
        checked(send(end.fd, buffer, got, 0));
    }
  }
  return bytes;
}

int main(int, char** argv) {
  if (std::string(argv[1]) != "tcp_echo") return unsupported;
  const int workers = std::stoi(argv[2]);
  return report(128'000, [&] {
    std::atomic<std::uint64_t> bytes = 0;
    {
      std::vector<std::jthread> threads;
      for (int i = 0; i < workers; ++i) threads.emplace_back([&, i] { bytes += run((64 + i) / workers); });
    }
    return bytes.load();
  });
}
