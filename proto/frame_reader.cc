#include "proto/frame_reader.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/spec/errors.h"
#include "core/spec/limits.h"
#include "proto/convert.h"

namespace feedline {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

size_t Aligned(size_t size) { return (size + Buffer::kAlignment - 1) & ~(Buffer::kAlignment - 1); }

// Copies the fields before `data` to `head`, and returns the size of `data`, where `in` then
// stands. Every field of a StreamResponse has a length, and `data` has the highest number.
absl::StatusOr<int> ReadHead(CodedInputStream& in, size_t message_size, std::string& head) {
  head.clear();
  while (const uint32_t tag = in.ReadTag()) {
    int size = 0;
    if ((tag & 7) != 2 || !in.ReadVarintSizeAsInt(&size) || std::cmp_greater(size, message_size)) {
      return ProtocolError("a malformed message");
    }
    if (tag >> 3 == v1::StreamResponse::kDataFieldNumber) return size;
    uint8_t prefix[10];
    head.append(prefix, CodedOutputStream::WriteVarint32ToArray(
                            size, CodedOutputStream::WriteTagToArray(tag, prefix)));
    head.resize(head.size() + size);
    if (!in.ReadRaw(head.data() + head.size() - size, size)) return ProtocolError("a cut message");
  }
  return 0;
}

absl::StatusOr<std::shared_ptr<const PendingWidening>> ReadWidening(const v1::Column& column) {
  if (!column.has_widening()) return nullptr;
  const v1::Widening& message = column.widening();
  if (column.dtype() != "uint8" || message.mean().empty() ||
      message.mean_size() != message.std_size()) {
    return ProtocolError("a malformed widening");
  }
  return std::make_shared<PendingWidening>(
      PendingWidening{{message.scale(),
                       {message.mean().begin(), message.mean().end()},
                       {message.std().begin(), message.std().end()}},
                      message.layout() == v1::LAYOUT_CHW});
}

// The column's tensors with no memory yet, each with its size on the wire.
absl::StatusOr<std::vector<std::pair<Tensor, int64_t>>> ReadTensors(const v1::Column& column,
                                                                    int64_t rows) {
  const std::optional<DType> dtype = ParseDType(column.dtype());
  if (!dtype) return ProtocolError("a column of a type that this client doesn't know");
  const bool is_array = !IsVariableLength(*dtype);
  std::vector<std::pair<Tensor, int64_t>> tensors;
  if (is_array && !column.shape().empty() && column.shape(0) == rows) {
    tensors.push_back({{*dtype, {column.shape().begin(), column.shape().end()}}, column.size()});
  } else if (column.shape().empty() && column.row_sizes_size() == rows &&
             column.row_shapes_size() == (is_array ? rows : 0)) {
    for (int i = 0; i < rows; ++i) {
      Tensor& tensor = tensors.emplace_back(Tensor{*dtype}, column.row_sizes(i)).first;
      if (!is_array) continue;
      tensor.shape.assign(column.row_shapes(i).dims().begin(), column.row_shapes(i).dims().end());
    }
  }
  int64_t unclaimed = column.size();
  for (const auto& [tensor, size] : tensors) {
    if (size < 0 || size > unclaimed || (is_array && ByteSize(*dtype, tensor.shape) != size)) {
      return ProtocolError("a column whose sizes disagree");
    }
    unclaimed -= size;
  }
  if (tensors.empty() || unclaimed != 0) return ProtocolError("a column whose sizes disagree");
  return tensors;
}

}  // namespace

absl::StatusOr<const v1::StreamResponse*> FrameReader::Read(grpc::ByteBuffer& message,
                                                            std::vector<ReceivedStep>& done) {
  grpc::ProtoBufferReader slices(&message);
  CodedInputStream in(&slices);
  FL_ASSIGN_OR_RETURN(int remaining, ReadHead(in, message.Length(), head_bytes_));
  if (!head_.ParseFromString(head_bytes_)) return ProtocolError("a malformed message");
  for (const v1::BatchHeader& header : head_.batches()) FL_RETURN_IF_ERROR(Begin(header));
  PopFinished(done);
  while (remaining > 0) {
    const void* data = nullptr;
    int size = 0;
    if (!in.GetDirectBufferPointer(&data, &size)) return ProtocolError("a cut message");
    size = std::min(size, remaining);
    FL_RETURN_IF_ERROR(Fill(absl::MakeConstSpan(static_cast<const uint8_t*>(data), size), done));
    in.Skip(size);
    remaining -= size;
  }
  return &head_;
}

absl::Status FrameReader::Begin(const v1::BatchHeader& header) {
  Unfinished& entry = unfinished_.emplace_back();
  const Step step = FromProto(header.step());
  if (header.has_error()) {
    if (header.error().code() == 0) return ProtocolError("an error with no code");
    entry.received = {step, header.generation(),
                      absl::Status(static_cast<absl::StatusCode>(header.error().code()),
                                   Printable(header.error().message()))};
    return absl::OkStatus();
  }
  if (std::min(step.count, step.padding) < 0 ||
      std::max(step.count, step.padding) > kMaxBatchSize) {
    return ProtocolError("a batch of an impossible size");
  }
  Batch batch{.size = step.size()};
  batch.columns.reserve(header.columns_size());
  // The fields that the loader adds come on top of the limit.
  int64_t allowance = 2 * kMaxBatchBytes;
  for (const v1::Column& column : header.columns()) {
    if (column.size() < 0 || column.size() > allowance) return ProtocolError("too large a batch");
    allowance -= column.size();
    FL_ASSIGN_OR_RETURN(batch.columns.emplace_back(), Prepare(column, batch.size, entry.targets));
  }
  entry.received = {step, header.generation(), std::move(batch)};
  return absl::OkStatus();
}

absl::StatusOr<Column> FrameReader::Prepare(const v1::Column& message, int64_t rows,
                                            std::vector<Target>& targets) {
  FL_ASSIGN_OR_RETURN(const auto widening, ReadWidening(message));
  FL_ASSIGN_OR_RETURN(auto tensors, ReadTensors(message, rows));
  const size_t growth = widening ? sizeof(float) : 1;
  size_t total = 0;
  for (const auto& [tensor, size] : tensors) total += Aligned(size * growth);

  const Buffer memory = buffers_.Acquire(total);
  Column column{message.name(), !message.shape().empty()};
  column.tensors.reserve(tensors.size());
  size_t offset = 0;
  for (auto& [tensor, size] : tensors) {
    tensor.buffer = memory.Slice(offset, size * growth);
    offset += Aligned(tensor.buffer.size());
    if (widening) tensor.dtype = DType::kFloat32;
    if (size > 0) {
      const size_t run = ChannelRun(tensor.shape, widening && widening->planar);
      targets.push_back({tensor.buffer.data(), static_cast<size_t>(size), widening, run});
    }
    column.tensors.push_back(std::move(tensor));
  }
  return column;
}

absl::Status FrameReader::Fill(absl::Span<const uint8_t> bytes, std::vector<ReceivedStep>& done) {
  while (!bytes.empty()) {
    if (unfinished_.empty()) return ProtocolError("data that belongs to no batch");
    Unfinished& entry = unfinished_.front();
    const Target& target = entry.targets[entry.next];
    const size_t size = std::min(bytes.size(), target.size - entry.filled);
    if (target.widening) {
      Widen(target.widening->widening, target.run, entry.filled, size, bytes.data(),
            reinterpret_cast<float*>(target.data) + entry.filled);
    } else {
      std::memcpy(target.data + entry.filled, bytes.data(), size);
    }
    bytes.remove_prefix(size);
    entry.filled += size;
    if (entry.filled == target.size) {
      entry.filled = 0;
      ++entry.next;
      PopFinished(done);
    }
  }
  return absl::OkStatus();
}

void FrameReader::PopFinished(std::vector<ReceivedStep>& done) {
  while (!unfinished_.empty() && unfinished_.front().next == unfinished_.front().targets.size()) {
    done.push_back(std::move(unfinished_.front().received));
    unfinished_.pop_front();
  }
}

}  // namespace feedline
