#include "core/ops/registry.h"

#include "absl/strings/str_join.h"
#include "core/spec/errors.h"
#include "core/spec/limits.h"

namespace feedline {
namespace {

struct Entry {
  const char* name;
  Op (*make)(ArgumentReader&);
};

constexpr Entry kOps[] = {
    {"CenterCrop", MakeCenterCrop},
    {"Decode", MakeDecode},
    {"Normalize", MakeNormalize},
    {"RandomCrop", MakeRandomCrop},
    {"RandomHorizontalFlip", MakeRandomHorizontalFlip},
    {"RandomResizedCrop", MakeRandomResizedCrop},
    {"Resize", MakeResize},
    {"ToDtype", MakeToDtype},
};

}  // namespace

absl::StatusOr<Op> MakeOp(const OpSpec& spec) {
  for (const Entry& entry : kOps) {
    if (spec.name != entry.name) continue;
    ArgumentReader arguments(spec.name, spec.arguments);
    Op op = entry.make(arguments);
    FL_RETURN_IF_ERROR(arguments.Finish());
    return op;
  }
  const auto name = [](std::string* out, const Entry& entry) { out->append(entry.name); };
  return InvalidPipeline("there is no op ", Quoted(spec.name), "; the ops are ",
                         absl::StrJoin(kOps, ", ", name));
}

Size ReadSize(ArgumentReader& arguments) {
  arguments.Require("size");
  const auto size = arguments.Integers("size", 1, kMaxImageSide, {1, 2});
  return size ? Size{static_cast<int>(size->back()), static_cast<int>(size->front())} : Size{};
}

void ReadFilter(ArgumentReader& arguments) {
  constexpr int kPillowBilinear = 2;  // torchvision takes Pillow's numbers too.
  if (!arguments.Is("interpolation", kPillowBilinear))
    arguments.Choice("interpolation", {"bilinear"});
  if (arguments.Bool("antialias") == false) {
    arguments.Refuse("antialias", "True, since resizing is always antialiased");
  }
}

}  // namespace feedline
