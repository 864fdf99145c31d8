#include "core/tensor/batch.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace feedline {

const Column* Batch::Find(absl::string_view name) const {
  for (const Column& column : columns) {
    if (column.name == name) return &column;
  }
  return nullptr;
}

const Tensor& Batch::operator[](absl::string_view name) const {
  const Column* column = Find(name);
  if (column == nullptr || !column->stacked) {
    throw std::out_of_range(absl::StrCat("the batch has no stacked column '", name, "'"));
  }
  return column->tensors.front();
}

int64_t Batch::bytes() const {
  int64_t total = 0;
  for (const Column& column : columns) {
    for (const Tensor& tensor : column.tensors) total += tensor.buffer.size();
  }
  return total;
}

}  // namespace feedline
