// Image files, each a sample, labelled by the folder at the top that holds them.
#pragma once

#include "core/sources/format.h"

namespace feedline {

Format ImageFolderFormat();

}  // namespace feedline
