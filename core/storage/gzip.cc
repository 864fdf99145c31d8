#include "core/storage/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/spec/errors.h"
#include "core/spec/limits.h"

namespace feedline {
namespace {

constexpr int64_t kBlockBytes = 256 << 10;

// realloc moves a large block by remapping it, so growing needs no second copy.
class GrowingBuffer {
 public:
  uint8_t* Reserve(size_t size) {
    if (size > capacity_) Resize(std::max(size, capacity_ + capacity_ / 2));
    return data_.get();
  }

  Buffer Finish(size_t size) {
    Resize(size);
    return {std::move(data_), size};
  }

 private:
  struct Free {
    void operator()(uint8_t* data) const { std::free(data); }
  };

  void Resize(size_t capacity) {
    uint8_t* const old = data_.release();
    auto* const moved = static_cast<uint8_t*>(std::realloc(old, capacity + Buffer::kSlack));
    data_.reset(moved != nullptr ? moved : old);
    if (moved == nullptr) throw std::bad_alloc();
    capacity_ = capacity;
  }

  std::unique_ptr<uint8_t, Free> data_;
  size_t capacity_ = 0;
};

absl::Status Damaged(absl::string_view cause) {
  return BadSample("the gzip data is ", cause, "; copy or download the file again");
}

// Unpacks what it can. Zero bytes may follow a member, as tapes and some tools pad with them.
absl::Status Inflate(z_stream& stream, bool& between_members) {
  if (between_members) {
    for (; stream.avail_in > 0 && *stream.next_in == 0; --stream.avail_in) ++stream.next_in;
    if (stream.avail_in == 0) return absl::OkStatus();
    inflateReset(&stream);
  }
  const int result = inflate(&stream, Z_NO_FLUSH);
  between_members = result == Z_STREAM_END;
  if (result == Z_OK || result == Z_STREAM_END) return absl::OkStatus();
  if (result == Z_MEM_ERROR) throw std::bad_alloc();
  if (result == Z_BUF_ERROR) return Damaged("truncated");
  return Damaged(absl::StrCat("damaged (", stream.msg != nullptr ? stream.msg : "unknown", ")"));
}

}  // namespace

absl::StatusOr<Buffer> Gunzip(const File& file, int64_t size, int64_t max_bytes,
                              absl::FunctionRef<absl::Status()> on_block) {
  if (max_bytes > kMaxResidentBytes) {
    return LimitExceeded("a gzip file is held in memory, and may unpack to less than ",
                         kMaxResidentBytes, " bytes; unpack it with gunzip");
  }
  z_stream stream{};
  constexpr int kGzipOnly = 16;
  if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  const absl::Cleanup end_stream = [&] { inflateEnd(&stream); };

  std::vector<uint8_t> input(std::min(size, kBlockBytes));
  GrowingBuffer output;
  int64_t read = 0, written = 0;
  bool between_members = false;
  while (written < max_bytes && !(between_members && stream.avail_in == 0 && read == size)) {
    FL_RETURN_IF_ERROR(on_block());
    if (stream.avail_in == 0 && read < size) {
      stream.next_in = input.data();
      stream.avail_in = std::min(size - read, kBlockBytes);
      FL_RETURN_IF_ERROR(file.ReadAt(read, {input.data(), stream.avail_in}));
      read += stream.avail_in;
    }
    const int64_t room = std::min(max_bytes - written, kBlockBytes);
    stream.next_out = output.Reserve(written + room) + written;
    stream.avail_out = room;
    FL_RETURN_IF_ERROR(Inflate(stream, between_members));
    written += room - stream.avail_out;
  }
  return output.Finish(written);
}

}  // namespace feedline
