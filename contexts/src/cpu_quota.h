#pragma once

namespace phi::inline rt {

// How many CPUs the quotas of this process's control groups pay for, rounded up; or INT_MAX.
int CpuQuota();

}  // namespace phi::inline rt
