// Chooses the Highway targets of the pixel kernels. Include it before any header of Highway's.
#pragma once

// The kernels keep vectors in arrays, which scalable vectors don't allow. Arm uses NEON.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
