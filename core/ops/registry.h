// Makes an op from its name and arguments. Arguments are checked here and nowhere else.
#pragma once

#include "absl/status/statusor.h"
#include "core/ops/op.h"
#include "core/spec/pipeline.h"

namespace feedline {

absl::StatusOr<Op> MakeOp(const OpSpec& spec);

// Each is defined in the op's own file. Its result is used only if the reader found no fault.
Op MakeCenterCrop(ArgumentReader& arguments);
Op MakeDecode(ArgumentReader& arguments);
Op MakeNormalize(ArgumentReader& arguments);
Op MakeRandomCrop(ArgumentReader& arguments);
Op MakeRandomHorizontalFlip(ArgumentReader& arguments);
Op MakeRandomResizedCrop(ArgumentReader& arguments);
Op MakeResize(ArgumentReader& arguments);
Op MakeToDtype(ArgumentReader& arguments);

// Reads `size`, which is required: one number for a square, or height and width.
Size ReadSize(ArgumentReader& arguments);

// Reads `interpolation` and `antialias`.
void ReadFilter(ArgumentReader& arguments);

}  // namespace feedline
