#pragma once

// Raise this when a layout or a signature in an installed header changes.
#ifndef PHI_ABI_VERSION
#define PHI_ABI_VERSION 3
#endif

#define PHI_API __attribute__((visibility("default")))

#define PHI_CONCAT_EXPANDED(a, b) a##b
#define PHI_CONCAT(a, b) PHI_CONCAT_EXPANDED(a, b)

// Paddle exports a phi::DenseTensor too. Everything that we export lives in this inline namespace,
// so that both can be in one process.
namespace phi::inline rt {}
