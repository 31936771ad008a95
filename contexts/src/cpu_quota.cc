// It works in fixed buffers, since a kernel that is about to start must not fail for lack of
// memory.
#include "cpu_quota.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

namespace phi::inline rt {
namespace {

// Empty if the file cannot be read. The buffer also ends with a NUL.
std::string_view ReadSmallFile(const char* path, std::span<char> buffer) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  const ssize_t size =
      file < 0 ? 0 : std::max<ssize_t>(read(file, buffer.data(), buffer.size() - 1), 0);
  if (file >= 0) close(file);
  buffer[size] = 0;
  return {buffer.data(), static_cast<size_t>(size)};
}

// Version 2 has "quota period" or "max period" in one file. Version 1 has two, and -1 for no quota.
int QuotaOfGroup(std::string_view group, bool is_version_2) {
  char path[PATH_MAX], text[64];
  const auto read = [&](const char* name) {
    std::snprintf(path, sizeof path, "/sys/fs/cgroup%s%.*s/%s", is_version_2 ? "" : "/cpu",
                  static_cast<int>(group.size()), group.data(), name);
    return ReadSmallFile(path, text).data();
  };
  char* rest = nullptr;
  const long long quota =
      std::strtoll(read(is_version_2 ? "cpu.max" : "cpu.cfs_quota_us"), &rest, 10);
  if (quota <= 0) return INT_MAX;
  const long long period =
      std::strtoll(is_version_2 ? rest : read("cpu.cfs_period_us"), nullptr, 10);
  return period > 0 ? std::min<long long>((quota - 1) / period + 1, INT_MAX) : INT_MAX;
}

bool NamesCpu(std::string_view controllers) {
  return controllers == "cpu" || controllers.starts_with("cpu,") || controllers.ends_with(",cpu") ||
         controllers.find(",cpu,") != controllers.npos;
}

}  // namespace

int CpuQuota() {
  char buffer[8192];
  int least = INT_MAX;
  // Each line is "number:controllers:/group", without controllers in version 2.
  for (std::string_view rest = ReadSmallFile("/proc/self/cgroup", buffer); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const size_t first = line.find(':'), second = line.find(":/");
    if (second == line.npos || second == first) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && !NamesCpu(controllers)) continue;
    // A parent's quota binds too. A container may be told the host's name for its group, which is
    // the root of what it sees.
    for (std::string_view group = line.substr(second + 1);;
         group = group.substr(0, group.rfind('/'))) {
      least = std::min(least, QuotaOfGroup(group, controllers.empty()));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace phi::inline rt
