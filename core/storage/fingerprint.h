// Sums up a dataset in a short text that its copies share.
//
// Saved checkpoints hold fingerprints, so the way that values are hashed here, and the values that
// each format adds, are a stored format. Add no times and no absolute paths.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/storage/storage.h"

struct XXH3_state_s;

namespace feedline {

class Fingerprint {
 public:
  static constexpr int64_t kProbeBytes = 4096;

  Fingerprint();

  void AddNumber(int64_t number);
  void AddText(absl::string_view text);

  // Adds `count` (2 or more) evenly spaced blocks of a file of `size` bytes, from its first byte to
  // its last, or the whole of a file no larger than they are.
  absl::Status AddProbes(const File& file, int64_t size, int count);

  // 32 hexadecimal digits.
  std::string Text() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

}  // namespace feedline
