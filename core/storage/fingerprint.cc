#include "core/storage/fingerprint.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <new>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/runtime/status_macros.h"

namespace feedline {

Fingerprint::Fingerprint() : state_(XXH3_createState()) {
  if (state_ == nullptr) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Fingerprint::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

void Fingerprint::AddNumber(int64_t number) {
  static_assert(std::endian::native == std::endian::little);
  XXH3_128bits_update(state_.get(), &number, sizeof number);
}

void Fingerprint::AddText(absl::string_view text) {
  AddNumber(text.size());
  XXH3_128bits_update(state_.get(), text.data(), text.size());
}

absl::Status Fingerprint::AddProbes(const File& file, int64_t size, int count) {
  std::vector<uint8_t> bytes(std::min(size, count * kProbeBytes));
  const absl::Span<uint8_t> out = absl::MakeSpan(bytes);
  std::vector<ReadRange> ranges;
  if (std::ssize(bytes) == size) {
    ranges.push_back({0, out});
  } else {
    const int64_t last = size - kProbeBytes;
    for (int i = 0; i < count; ++i) {
      const int64_t offset = i + 1 == count ? last : last / (count - 1) * i;
      ranges.push_back({offset, out.subspan(i * kProbeBytes, kProbeBytes)});
    }
  }
  FL_RETURN_IF_ERROR(file.Read(ranges));
  AddText({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return absl::OkStatus();
}

std::string Fingerprint::Text() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

}  // namespace feedline
