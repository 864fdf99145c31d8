#include "core/runtime/cgroups.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace feedline {
namespace {

struct Mount {
  bool is_v2;
  std::string cgroup;  // The cgroup that appears at `folder`.
  std::string folder;
};

bool ListHas(const std::string& commas, const std::string& item) {
  return absl::StrContains(absl::StrCat(",", commas, ","), absl::StrCat(",", item, ","));
}

std::string Unescape(const std::string& path) {
  return absl::StrReplaceAll(path,
                             {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

// Lines read: ID PARENT DEVICE ROOT FOLDER OPTIONS [TAG...] - TYPE SOURCE OPTIONS
std::vector<Mount> FindMounts(const std::string& root, const std::string& controller) {
  std::vector<Mount> mounts;
  std::ifstream file(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    const auto dash = std::find(fields.begin(), fields.end(), "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    const bool is_v2 = dash[1] == "cgroup2";
    if (is_v2 || (dash[1] == "cgroup" && ListHas(dash[3], controller))) {
      mounts.push_back({is_v2, Unescape(fields[3]), Unescape(fields[4])});
    }
  }
  if (!mounts.empty()) return mounts;
  return {{true, "/", "/sys/fs/cgroup"}, {false, "/", "/sys/fs/cgroup/" + controller}};
}

// Lines read: ID:CONTROLLERS:PATH, with no controllers for v2.
std::string OwnCgroup(const std::string& root, const std::string& controller, bool is_v2) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && (is_v2 ? fields[1].empty() : ListHas(fields[1], controller))) {
      return fields[2];
    }
  }
  return "/";
}

// The names that lead from `ancestor` down to `cgroup`; none if it does not lie below.
std::vector<std::string> StepsBetween(const std::string& ancestor, const std::string& cgroup) {
  const std::vector<std::string> above = absl::StrSplit(ancestor, '/', absl::SkipEmpty());
  const std::vector<std::string> all = absl::StrSplit(cgroup, '/', absl::SkipEmpty());
  const auto [unmatched, rest] = std::mismatch(above.begin(), above.end(), all.begin(), all.end());
  if (unmatched != above.end() || std::find(rest, all.end(), "..") != all.end()) return {};
  return {rest, all.end()};
}

}  // namespace

std::vector<std::string> CgroupFolders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  for (const Mount& mount : FindMounts(root, controller)) {
    std::vector<std::string> chain = {root + mount.folder};
    for (const auto& step : StepsBetween(mount.cgroup, OwnCgroup(root, controller, mount.is_v2))) {
      chain.push_back(absl::StrCat(chain.back(), "/", step));
    }
    std::error_code ignored;
    if (!std::filesystem::is_directory(chain.back(), ignored)) chain.resize(1);
    folders.insert(folders.end(), chain.begin(), chain.end());
  }
  return folders;
}

}  // namespace feedline
