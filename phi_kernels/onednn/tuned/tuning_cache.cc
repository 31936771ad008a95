#include "onednn/tuned/tuning_cache.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "impl/host/simd.h"
#include "phi/core/warnings.h"

namespace phi::simd {
namespace {

namespace fs = std::filesystem;

// A later format gets another file name, so that two releases can share a home folder.
constexpr const char* kFileName = "tuning-1.txt";
constexpr std::string_view kFirstLine = "phi-kernels tuning cache, version 1", kLastLine = "end";
constexpr uintmax_t kLargestFile = 1 << 26;

// From "CPU problem" to the winner.
using Entries = std::map<std::string, std::string>;

fs::path CacheFile() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value ? value : "");
  };
  if (const auto folder = variable("PHI_KERNELS_CACHE_DIR"); !folder.empty())
    return folder / kFileName;
  fs::path caches = variable("XDG_CACHE_HOME");
  if (caches.empty() && !variable("HOME").empty()) caches = variable("HOME") / ".cache";
  return caches.empty() ? caches : caches / "phi-kernels" / kFileName;
}

std::string ThisCpu() {
  std::ifstream info("/proc/cpuinfo");
  std::string name = NameOf(BestIsa());
  for (std::string line; std::getline(info, line) && !line.empty();) {
    if (line.starts_with("model") || line.starts_with("cpu family"))
      name += line.substr(line.find(':') + 1);
  }
  std::ranges::replace_if(name, [](char c) { return c <= ' '; }, '_');
  return name;
}

// Without the spaces or carriage return that an editor or a checkout may leave at its end.
bool ReadLine(std::istream& file, std::string& line) {
  if (!std::getline(file, line)) return false;
  line.erase(line.find_last_not_of(" \t\r") + 1);
  return true;
}

// False if the file is there and damaged.
bool Read(const fs::path& path, Entries& entries) {
  std::error_code error;
  if (!fs::exists(path, error)) return true;
  if (!fs::is_regular_file(path, error) || fs::file_size(path, error) > kLargestFile) return false;
  std::ifstream file(path);
  std::string line;
  if (!ReadLine(file, line) || line != kFirstLine) return false;
  Entries found;
  while (ReadLine(file, line) && line != kLastLine) {
    std::string cpu, problem, winner, more;
    std::istringstream words(line);
    if (!(words >> cpu >> problem >> winner) || words >> more) return false;
    found[cpu + " " + problem] = winner;
  }
  if (line != kLastLine) return false;
  entries.merge(found);
  return true;
}

bool Write(const fs::path& path, const Entries& entries) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  const fs::path unfinished = StrCat(path.string(), ".", getpid());
  std::ofstream file(unfinished);
  file << kFirstLine << '\n';
  for (const auto& [key, winner] : entries) file << key << ' ' << winner << '\n';
  file << kLastLine << '\n';
  file.close();
  if (file) fs::rename(unfinished, path, error);
  const bool is_written = file && !error;
  fs::remove(unfinished, error);
  return is_written;
}

struct Cache {
  Cache() {
    if (path.empty() || Read(path, entries)) return;
    Warn(
        StrCat("the tuning cache ", path.string(), " is damaged; it is ignored, and written anew"));
  }

  std::mutex mutex;
  const fs::path path = CacheFile();
  const std::string cpu = ThisCpu();
  Entries entries;
  bool has_failed_to_write = false;
};

// Only kernels get here, and their KernelRegion keeps fork() away from the lock.
Cache& GetCache() {
  static auto* cache = new Cache;
  return *cache;
}

}  // namespace

std::string FindTuned(const std::string& problem) {
  Cache& cache = GetCache();
  const std::lock_guard lock(cache.mutex);
  const auto found = cache.entries.find(cache.cpu + " " + problem);
  return found == cache.entries.end() ? "" : found->second;
}

std::string KeepTuned(const std::string& problem, const std::string& winner) {
  Cache& cache = GetCache();
  const std::lock_guard lock(cache.mutex);
  const auto [entry, is_new] = cache.entries.emplace(cache.cpu + " " + problem, winner);
  if (is_new && !cache.path.empty()) {
    Read(cache.path, cache.entries);  // What other processes have added since.
    if (!Write(cache.path, cache.entries) && !std::exchange(cache.has_failed_to_write, true)) {
      Warn(StrCat("cannot write the tuning cache ", cache.path.string()));
    }
  }
  return entry->second;
}

}  // namespace phi::simd
