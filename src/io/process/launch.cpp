#include "io/process/launch.hpp"

#include <spawn.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "thread/kernel_files.hpp"
#include "thread/threads.hpp"

namespace rouse {

std::vector<std::string> Environment::to_vector() const {
  std::vector<std::string> changes(from_vector_.begin(), from_vector_.end());
  for (const std::string_view change : std::span(listed_).first(listed_count_)) changes.emplace_back(change);
  return changes;
}

namespace detail {
namespace {

std::string_view variable_name(std::string_view entry) noexcept { return entry.substr(0, entry.find('=')); }

/// The child's `argv`, which points into `words`.
Result<std::vector<char*>> native_arguments(const std::vector<std::string>& words) {
  if (words.empty() || words.front().empty()) return Errc::empty_command;
  std::vector<char*> arguments;
  for (const std::string& word : words) {
    if (contains_nul(word)) return Errc::nul_in_command;
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  return arguments;
}

/// The child's `envp`, which points into `changes` and into this process's environment.
Result<std::vector<char*>> native_environment(std::vector<std::string>& changes, bool starts_empty) {
  std::vector<char*> entries;
  if (!starts_empty && environ != nullptr) {
    for (char** entry = environ; *entry != nullptr; ++entry) entries.push_back(*entry);
  }
  for (std::string& change : changes) {
    if (contains_nul(change)) return Errc::nul_in_command;
    const std::string_view name = variable_name(change);
    if (name.empty()) return Errc::unnamed_variable;
    std::erase_if(entries, [&](const char* entry) { return variable_name(entry) == name; });
    if (name.size() < change.size()) entries.push_back(change.data());
  }
  entries.push_back(nullptr);
  return entries;
}

/// `posix_spawn` gives `ENOENT` for a missing directory and for a missing program alike, so the parent opens the
/// directory. For an empty path the result is not open.
Result<OwnedFd> open_working_directory(std::string_view path) {
  if (path.empty()) return OwnedFd(-1);
  if (contains_nul(path)) return Errc::nul_in_command;
  Result<OwnedFd> opened = own_above_standard(open(std::string(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (opened.error() == std::errc::no_such_file_or_directory || opened.error() == std::errc::not_a_directory) {
    return Errc::no_such_directory;
  }
  return opened;
}

/// Looks a name without a slash up on this process's `PATH`. `posix_spawnp` would report a missing program as
/// "permission denied" if any directory on the `PATH` may not be searched.
Result<std::string> find_program(const std::string& name, const OwnedFd& working_directory) {
  if (name.find('/') != std::string::npos) return name;
  const int base = working_directory.is_open() ? working_directory.get() : AT_FDCWD;
  const char* variable = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): only a concurrent `setenv` is unsafe
  const std::string directories = std::string(variable != nullptr ? variable : "/bin:/usr/bin") + ':';
  std::error_code failure = Errc::no_such_program;
  for (std::string_view rest = directories; !rest.empty();) {
    const std::string_view directory = take_field(rest, ':');
    std::string path = std::string(directory.empty() ? "." : directory) + '/' + name;
    struct stat status{};
    if (fstatat(base, path.c_str(), &status, 0) < 0 || S_ISDIR(status.st_mode)) continue;
    if (faccessat(base, path.c_str(), X_OK, AT_EACCESS) == 0) return path;
    failure = last_error();
  }
  return failure;
}

/// What `posix_spawn` does in the child before the exec. The functions that return an `int` give an `errno`, or 0.
class SpawnPlan {
 public:
  SpawnPlan() noexcept {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    // `sigfillset` leaves out the two signals that glibc reserves, and glibc would make the child ignore those.
    std::memset(&signals, 0xff, sizeof signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  SpawnPlan(const SpawnPlan&) = delete;
  SpawnPlan& operator=(const SpawnPlan&) = delete;
  ~SpawnPlan() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  int set_descriptors(const ChildStreams& streams, const OwnedFd& directory) noexcept {
    int error = directory.is_open() ? posix_spawn_file_actions_addfchdir_np(&actions_, directory.get()) : 0;
    for (int fd = 0; fd < standard_descriptors && error == 0; ++fd) {
      if (streams[fd].is_open()) error = posix_spawn_file_actions_adddup2(&actions_, streams[fd].get(), fd);
    }
    // Other libraries may have opened descriptors without O_CLOEXEC.
    return error != 0 ? error : posix_spawn_file_actions_addclosefrom_np(&actions_, standard_descriptors);
  }

  /// A child takes its CPUs from the calling thread. Setting them afterwards would be too late for a program that
  /// counts its CPUs or starts threads at once, so this thread has the process's CPUs during the call.
  int spawn(pid_t& id, const std::string& program, char* const* arguments, char* const* environment) const noexcept {
    const CpuSet own = CpuSet::of_thread(0);
    CpuSet::of_process().apply();
    const int error = posix_spawn(&id, program.c_str(), &actions_, &attributes_, arguments, environment);
    own.apply();
    return error;
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

}  // namespace

// The call does not go to the blocking pool, whose threads end when they are idle. Linux sends the signal of
// `PR_SET_PDEATHSIG` when the thread that started a child ends, which would kill a child that has asked for it.
Result<pid_t> launch(const Command& command, const ProcessOptions& options, const ChildStreams& streams) {
  const Result<std::vector<char*>> arguments = native_arguments(command.words());
  if (!arguments) return arguments.error();
  std::vector<std::string> changes = options.environment.to_vector();
  const Result<std::vector<char*>> environment = native_environment(changes, options.clear_environment);
  if (!environment) return environment.error();
  const Result<OwnedFd> directory = open_working_directory(options.directory);
  if (!directory) return directory.error();
  const Result<std::string> program = find_program(command.words().front(), *directory);
  if (!program) return program.error();

  SpawnPlan plan;
  pid_t id = 0;
  int error = plan.set_descriptors(streams, *directory);
  if (error == 0)
    start_at_original_priority([&] { error = plan.spawn(id, *program, arguments->data(), environment->data()); });
  if (error == ENOENT || error == ENOTDIR) return Errc::no_such_program;
  if (error != 0) return std::error_code(error, std::system_category());
  return id;
}

}  // namespace detail
}  // namespace rouse
