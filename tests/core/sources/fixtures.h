// Makes dataset files, and reads datasets back, for tests.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/sources/registry.h"
#include "tests/core/storage/gzip_bytes.h"
#include "tests/support/status_matchers.h"
#include "tests/support/temp_dir.h"

namespace feedline {

namespace fs = std::filesystem;
using enum absl::StatusCode;
using Strings = std::vector<std::string>;

inline std::string Idx(char type, const std::vector<uint32_t>& shape, const std::string& data) {
  std::string bytes = {0, 0, type, static_cast<char>(shape.size())};
  for (const uint32_t length : shape) {
    for (const int shift : {24, 16, 8, 0}) bytes.push_back(static_cast<char>(length >> shift));
  }
  return bytes + data;
}

// `descr` and `shape` are Python literals.
inline std::string Npy(const std::string& descr, const std::string& shape, const std::string& data,
                       bool fortran = false, char version = 1) {
  const std::string dict =
      absl::StrCat("{'descr': ", descr, ", 'fortran_order': ", fortran ? "True" : "False",
                   ", 'shape': ", shape, ", }\n");
  std::string bytes = std::string("\x93NUMPY") + version + '\0';
  for (int i = 0; i < (version == 1 ? 2 : 4); ++i)
    bytes.push_back(static_cast<char>(dict.size() >> 8 * i));
  return bytes + dict + data;
}

template <typename T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline Strings FieldNames(const Dataset& dataset) {
  Strings names;
  for (const Field& field : dataset.info().schema) names.push_back(field.name);
  return names;
}

// One field of every sample, through Read.
inline Strings Values(const Dataset& dataset, const std::string& field) {
  BufferPool buffers;
  Strings values;
  for (int64_t i = 0; i < dataset.info().num_samples; ++i) {
    values.emplace_back(dataset.Read(i, {field}, buffers).value().at(field).buffer.text());
  }
  return values;
}

inline std::vector<int64_t> Labels(const Dataset& dataset) {
  BufferPool buffers;
  std::vector<int64_t> labels;
  labels.reserve(dataset.info().num_samples);
  for (int64_t i = 0; i < dataset.info().num_samples; ++i) {
    labels.push_back(dataset.Read(i, {"label"}, buffers).value().at("label").values<int64_t>()[0]);
  }
  return labels;
}

class SourceTest : public testing::Test {
 protected:
  // Opens a path inside dir_ as the dataset "data", and checks that no error gives dir_ away.
  absl::StatusOr<std::shared_ptr<const Dataset>> Open(const std::string& path = "",
                                                      const Arguments& options = {}) {
    auto dataset =
        OpenDataset(dir_.path() + "/" + path, {"data", format_, options}, progress_, how_);
    EXPECT_THAT(dataset.status().ToString(), testing::Not(testing::HasSubstr(dir_.path())));
    return dataset;
  }

  TempDir dir_;
  std::string format_;
  IndexProgress progress_;
  OpenOptions how_;
};

}  // namespace feedline
