// Between the core's types and their messages, for both ends of the wire. A conversion from a
// message checks what only the wire can get wrong; the core checks the rest.
#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/statusor.h"
#include "core/spec/cursor.h"
#include "core/spec/dataset_spec.h"
#include "core/spec/pipeline.h"
#include "proto/feedline.pb.h"

namespace feedline {

v1::Pipeline ToProto(const JobSpec& job);
absl::StatusOr<JobSpec> FromProto(const v1::Pipeline& message);

v1::DatasetInfo ToProto(const DatasetInfo& info);
absl::StatusOr<DatasetInfo> FromProto(const v1::DatasetInfo& message);

v1::Cursor ToProto(Cursor cursor);
Cursor FromProto(const v1::Cursor& message);

v1::Step ToProto(const Step& step);
Step FromProto(const v1::Step& message);

// The message is made printable, and cut to what fits in gRPC's trailers.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

// For a peer that breaks the contract.
absl::Status ProtocolError(absl::string_view what);

}  // namespace feedline
