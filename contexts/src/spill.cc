#include "phi/core/spill.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "lock.h"

namespace phi::inline rt {
namespace {

// The disk's last space is left to those who have no other choice.
constexpr uint64_t kSpareDiskBytes = uint64_t{1} << 30;

struct SpilledRanges {
  std::mutex mutex;
  std::map<uintptr_t, size_t, std::greater<>> bytes_at;
};

SpilledRanges& AllSpilled() {
  static auto* ranges = new SpilledRanges;  // Tensors may be freed after static destructors.
  return *ranges;
}

class SpilledStorage final : public Storage {
 public:
  SpilledStorage(void* data, size_t bytes) : Storage(data, CPUPlace(), false), bytes_(bytes) {
    const Lock lock(AllSpilled().mutex);
    AllSpilled().bytes_at[reinterpret_cast<uintptr_t>(data)] = bytes;
  }

  ~SpilledStorage() override {
    const Lock lock(AllSpilled().mutex);
    AllSpilled().bytes_at.erase(reinterpret_cast<uintptr_t>(data()));
    munmap(data(), bytes_);
  }

 private:
  size_t bytes_;
};

bool IsOnADiskWithRoom(int file, size_t bytes) {
  struct statfs disk;
  return fstatfs(file, &disk) == 0 && disk.f_type != TMPFS_MAGIC && disk.f_type != RAMFS_MAGIC &&
         disk.f_bavail * disk.f_bsize >= bytes + kSpareDiskBytes;
}

// `append(file, done)` writes some more, and returns as write() does.
template <typename Append>
std::shared_ptr<Storage> SpillBy(size_t bytes, Append append) {
  const char* folder = std::getenv("TMPDIR");
  // With O_EXCL, it can never be given a name.
  const int file =
      open(folder && *folder ? folder : "/var/tmp", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (file < 0) return nullptr;
  size_t done = 0;
  for (bool goes_on = IsOnADiskWithRoom(file, bytes); goes_on && done < bytes;) {
    const ssize_t written = append(file, done);
    if ((goes_on = written > 0)) done += written;
  }
  void* data = done == bytes ? mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);  // The mapping keeps it.
  return data == MAP_FAILED ? nullptr : std::make_shared<SpilledStorage>(data, bytes);
}

}  // namespace

std::shared_ptr<Storage> Spill(int source, int64_t offset, size_t bytes) {
  return SpillBy(bytes, [&](int file, size_t done) {
    off_t position = offset + done;
    return sendfile(file, source, &position, bytes - done);
  });
}

std::shared_ptr<Storage> Spill(const void* source, size_t bytes) {
  return SpillBy(bytes, [&](int file, size_t done) {
    return write(file, static_cast<const char*>(source) + done, bytes - done);
  });
}

bool Evict(const void* address) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  const Lock lock(AllSpilled().mutex);
  const auto found = AllSpilled().bytes_at.lower_bound(wanted);
  if (found == AllSpilled().bytes_at.end() || wanted - found->first >= found->second) return false;
  madvise(reinterpret_cast<void*>(found->first), found->second, MADV_DONTNEED);
  return true;
}

}  // namespace phi::inline rt
