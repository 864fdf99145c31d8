// IDX, the format of MNIST: a file of images and a file of their labels, plain or gzip.
#pragma once

#include "core/sources/format.h"

namespace feedline {

Format IdxFormat();

}  // namespace feedline
