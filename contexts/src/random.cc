#include "phi/core/random.h"

#include <unistd.h>

#include <optional>

#include "lock.h"
#include "phi/core/error.h"

namespace phi::inline rt {
namespace {

struct Generator {
  std::mutex mutex;
  std::optional<uint64_t> seed;
  uint64_t streams_given = 0;
};

Generator& TheGenerator() {
  static auto* generator = new Generator;
  return *generator;
}

}  // namespace

void SeedGenerator(uint64_t seed) {
  Generator& generator = TheGenerator();
  const Lock lock(generator.mutex);
  generator.seed = seed;
  generator.streams_given = 0;
}

RandomStream::RandomStream(int seed) : key_(seed) {
  if (seed != 0) return;
  Generator& generator = TheGenerator();
  const Lock lock(generator.mutex);
  if (generator.seed) {
    // Mixed twice, or the keys would be the very numbers that a call with this seed draws.
    key_ = Mix(Mix(*generator.seed, 0), generator.streams_given++);
  } else if (getentropy(&key_, sizeof key_) != 0) {
    Throw(ErrorCode::kInternal, "the system gave no seed");
  }
}

}  // namespace phi::inline rt
