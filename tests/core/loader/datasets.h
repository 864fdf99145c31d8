// Datasets and helpers for the loader's tests.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/loader/data_loader.h"
#include "core/spec/errors.h"
#include "tests/core/image/encoders.h"

namespace feedline {

// Sample i is {"x": i}, after `before_read` has had its say.
class Numbers : public Dataset {
 public:
  explicit Numbers(int64_t size) : info_{"numbers", size, {{"x", DType::kInt64}}} {}
  const DatasetInfo& info() const override { return info_; }
  absl::StatusOr<Sample> Read(int64_t index, absl::Span<const std::string>,
                              BufferPool&) const override {
    if (before_read) FL_RETURN_IF_ERROR(before_read(index));
    return Sample{{"x", Tensor::Scalar(index)}};
  }

  std::function<absl::Status(int64_t)> before_read;

 private:
  DatasetInfo info_;
};

// Image files in memory.
class Photos : public Dataset {
 public:
  explicit Photos(std::vector<std::string> files)
      : files_(std::move(files)),
        info_{"photos",
              std::ssize(files_),
              {{"image", DType::kBytes, {}, FieldKind::kEncodedImage}}} {}
  const DatasetInfo& info() const override { return info_; }
  absl::StatusOr<Sample> Read(int64_t index, absl::Span<const std::string>,
                              BufferPool&) const override {
    ++reads;
    FL_RETURN_IF_ERROR(CheckUnchanged(index));
    return Sample{{"image", Tensor::Bytes(Buffer::CopyOf(files_[index]))}};
  }
  absl::Status CheckUnchanged(int64_t) const override {
    return changed ? StateMismatch("changed") : absl::OkStatus();
  }

  mutable std::atomic<int> reads = 0;
  std::atomic<bool> changed = false;

 private:
  std::vector<std::string> files_;
  DatasetInfo info_;
};

// Each subsampling in each orientation, and the other kinds of file.
inline std::shared_ptr<Photos> MixedPhotos() {
  std::vector<std::string> files;
  for (const Size sampling : {Size{1, 1}, Size{2, 1}, Size{1, 2}, Size{2, 2}, Size{4, 1}}) {
    for (int turn = 1; turn <= 8; ++turn) {
      const Image picture = TestPicture({150 + 7 * turn, 121 - turn}, 3, files.size());
      files.push_back(EncodeJpeg(picture.view, {.sampling = sampling, .orientation = turn}));
    }
  }
  files.push_back(EncodeJpeg(TestPicture({90, 70}, 1, 1).view, {.sampling = {1, 1}}));
  files.push_back(EncodeJpeg(TestPicture({90, 70}, 3, 2).view, {.progressive = true}));
  files.push_back(EncodePng(TestPicture({33, 80}, 4, 3).view));
  files.push_back(EncodeWebp(TestPicture({64, 50}, 3, 4).view));
  return std::make_shared<Photos>(std::move(files));
}

inline Pipeline TrainPipeline(int size = 24) {
  return {.ops = {{"image", {{"RandomResizedCrop", {{"size", size}}}, {"RandomHorizontalFlip"}}}},
          .shuffle = true};
}

// The rest of the epoch, a string for each batch. It throws on an error.
inline std::vector<std::string> EpochBytes(DataLoader& loader) {
  std::vector<std::string> batches;
  while (const std::optional<Batch> batch = loader.Next().value()) {
    std::string& bytes = batches.emplace_back();
    for (const Column& column : batch->columns) {
      for (const Tensor& tensor : column.tensors) absl::StrAppend(&bytes, tensor.buffer.text());
    }
  }
  return batches;
}

}  // namespace feedline
