// NumPy's .npy files: one, or a folder of them that have equal lengths.
#pragma once

#include "core/sources/format.h"

namespace feedline {

Format NpyFormat();

}  // namespace feedline
