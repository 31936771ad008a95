// Weights that can leave memory.
//
// Once a weight is packed, runs read only the packed form. The plain one is still needed for saving
// and for packing in another way, and the model's file cannot serve: it may have changed or gone.
// So the plain bytes are copied to a file that has no name, which nothing else can reach, and that
// file is mapped. Dropping the pages loses nothing, as a later read brings them back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "phi/core/storage.h"

namespace phi::inline rt {

// A read-only copy of part of an open file, or of memory, in $TMPDIR or else /var/tmp. Null if that
// folder is itself in memory, is short of room or cannot be written, or if the source ends early.
PHI_API std::shared_ptr<Storage> Spill(int source, int64_t offset, size_t bytes);
PHI_API std::shared_ptr<Storage> Spill(const void* source, size_t bytes);

// Drops the pages of the spilled copy that holds this address. False if there is none.
PHI_API bool Evict(const void* address);

}  // namespace phi::inline rt
