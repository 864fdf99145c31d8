// Finds the folders of the control groups (v1 and v2) whose limits apply to this process.
#pragma once

#include <string>
#include <vector>

namespace feedline {

// The process's own folders for `controller` ("cpu", "memory") and those of all visible ancestors.
// Where the process's cgroup does not exist under a mount, as in many containers, the mount itself
// is taken to be that cgroup. `root` is put before every path.
std::vector<std::string> CgroupFolders(const std::string& root, const std::string& controller);

}  // namespace feedline
