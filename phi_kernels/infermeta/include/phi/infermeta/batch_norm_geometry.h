#pragma once

#include <string>

#include "phi/infermeta/channels.h"

namespace phi::inline rt {

// Takes the format names of every rank for any rank, as Paddle does.
PHI_API ChannelFormat BatchNormFormat(const std::string& data_format);

// Whether the given statistics are used, rather than the batch's.
inline bool UsesGlobalStats(bool is_test, bool use_global_stats, bool trainable_statistics) {
  return use_global_stats || (is_test && !trainable_statistics);
}

}  // namespace phi::inline rt
