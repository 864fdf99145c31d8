// A folder that is removed, with all in it, when the object goes.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace feedline {

class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }

  // Writes a file, making its folders first, and returns its whole path.
  std::string Write(const std::string& relative, absl::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace feedline
