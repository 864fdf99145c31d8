#include "core/tensor/dtype.h"

#include <iterator>

namespace feedline {
namespace {

struct Traits {
  const char* name;
  size_t size;
};

// In DType's order.
constexpr Traits kTraits[] = {
    {"bool", 1},      {"int8", 1},        {"int16", 2},   {"int32", 4},
    {"int64", 8},     {"uint8", 1},       {"uint16", 2},  {"uint32", 4},
    {"uint64", 8},    {"float16", 2},     {"float32", 4}, {"float64", 8},
    {"complex64", 8}, {"complex128", 16}, {"bytes", 1},   {"str", 1},
};
static_assert(std::size(kTraits) == static_cast<size_t>(DType::kString) + 1);

}  // namespace

size_t ElementSize(DType dtype) { return kTraits[static_cast<size_t>(dtype)].size; }

absl::string_view DTypeName(DType dtype) { return kTraits[static_cast<size_t>(dtype)].name; }

std::optional<DType> ParseDType(absl::string_view name) {
  for (size_t i = 0; i < std::size(kTraits); ++i) {
    if (name == kTraits[i].name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace feedline
