#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

namespace rouse::test {

/// A new, empty folder, which is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder() { REQUIRE(mkdtemp(path_.data()) != nullptr); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  std::string operator/(std::string_view name) const { return (path_ + '/').append(name); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "rouse-XXXXXX";
};

}  // namespace rouse::test
