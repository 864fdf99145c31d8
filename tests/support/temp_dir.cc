#include "tests/support/temp_dir.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "gtest/gtest.h"

namespace feedline {

TempDir::TempDir() : path_(testing::TempDir() + "feedline-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) std::abort();
}

TempDir::~TempDir() { std::filesystem::remove_all(path_); }

std::string TempDir::Write(const std::string& relative, absl::string_view contents) const {
  const std::filesystem::path file = std::filesystem::path(path_) / relative;
  std::filesystem::create_directories(file.parent_path());
  EXPECT_TRUE(std::ofstream(file, std::ios::binary) << contents << std::flush) << file;
  return file;
}

}  // namespace feedline
