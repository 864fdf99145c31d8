// The machine's own file systems, as a Storage.
//
// Reads use pread, since a mapped file that is cut short gives zeros or SIGBUS. The only open
// descriptors are those of live File objects and of listings under way.
#pragma once

#include <memory>

#include "core/storage/storage.h"

namespace feedline {

std::shared_ptr<const Storage> LocalStorage();

}  // namespace feedline
