#include "proto/frame_writer.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <bit>
#include <string>

#include "proto/convert.h"

namespace feedline {
namespace {

static_assert(std::endian::native == std::endian::little, "payloads are little-endian");

constexpr uint32_t kDataTag = v1::StreamResponse::kDataFieldNumber << 3 | 2;
constexpr int kHeadersPerMessage = 1024;

void Describe(const PendingWidening& pending, v1::Widening& out) {
  const Widening& widening = pending.widening;
  out.set_scale(widening.scale);
  out.mutable_mean()->Add(widening.mean.begin(), widening.mean.end());
  out.mutable_std()->Add(widening.stddev.begin(), widening.stddev.end());
  out.set_layout(pending.planar ? v1::LAYOUT_CHW : v1::LAYOUT_HWC);
}

void Describe(const Column& column, v1::Column& out) {
  const DType dtype = column.tensors.front().dtype;
  const absl::string_view dtype_name = DTypeName(dtype);
  out.set_name(column.name);
  out.set_dtype(dtype_name.data(), dtype_name.size());
  for (const Tensor& tensor : column.tensors) {
    out.set_size(out.size() + tensor.buffer.size());
    if (column.stacked) {
      out.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
      continue;
    }
    out.add_row_sizes(tensor.buffer.size());
    if (!IsVariableLength(dtype)) {
      out.add_row_shapes()->mutable_dims()->Add(tensor.shape.begin(), tensor.shape.end());
    }
  }
  if (column.pending) Describe(*column.pending, *out.mutable_widening());
}

}  // namespace

v1::BatchHeader& FrameWriter::AddHeader(const Step& step, int64_t generation) {
  if (head_.batches_size() == kHeadersPerMessage) Seal();
  v1::BatchHeader& header = *head_.add_batches();
  *header.mutable_step() = ToProto(step);
  header.set_generation(generation);
  return header;
}

void FrameWriter::AddBatch(const Step& step, int64_t generation, const Batch& batch) {
  v1::BatchHeader& header = AddHeader(step, generation);
  for (const Column& column : batch.columns) Describe(column, *header.add_columns());
  for (const Column& column : batch.columns) {
    for (const Tensor& tensor : column.tensors) AddData(tensor.buffer);
  }
}

void FrameWriter::AddError(const Step& step, int64_t generation, const absl::Status& error) {
  const grpc::Status status = ToGrpc(error);
  v1::Error& out = *AddHeader(step, generation).mutable_error();
  out.set_code(status.error_code());
  out.set_message(status.error_message());
}

void FrameWriter::AddEvent(const v1::StreamResponse& event) {
  if (building()) Seal();
  head_ = event;
  Seal();
}

void FrameWriter::AddData(const Buffer& buffer) {
  for (size_t done = 0; done < buffer.size();) {
    if (data_bytes_ == kMessageBytes) Seal();
    const size_t size = std::min(buffer.size() - done, kMessageBytes - data_bytes_);
    slices_.emplace_back(
        buffer.data() + done, size, [](void* owner) { delete static_cast<Buffer*>(owner); },
        new Buffer(buffer));
    data_bytes_ += size;
    done += size;
  }
}

void FrameWriter::Seal() {
  std::string head;
  {
    google::protobuf::io::StringOutputStream stream(&head);
    google::protobuf::io::CodedOutputStream out(&stream);
    head_.SerializeToCodedStream(&out);
    if (data_bytes_ > 0) {
      out.WriteTag(kDataTag);
      out.WriteVarint32(data_bytes_);
    }
  }
  slices_[0] = grpc::Slice(head);
  ready_.emplace_back(slices_.data(), slices_.size());
  head_.Clear();
  slices_.resize(1);
  data_bytes_ = 0;
}

grpc::ByteBuffer FrameWriter::Pop() {
  if (ready_.empty()) Seal();
  grpc::ByteBuffer message;
  message.Swap(&ready_.front());
  ready_.pop_front();
  return message;
}

}  // namespace feedline
