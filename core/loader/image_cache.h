// Keeps what decoding learned about each image, for all the jobs that read it: the header and the
// decoder's hints always, and the whole picture's pixels while there is room.
//
// A full cache admits nothing more, since under a shuffle evicting only lowers the hit rate. It
// drops whole shelves, and only those that no loader holds. Thread-safe.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/image/codec.h"
#include "core/runtime/mutex.h"
#include "core/sources/dataset.h"

namespace feedline {

class ImageShelf;

class ImageCache {
 public:
  struct Bytes {
    int64_t pixels = 0;
    int64_t notes = 0;  // Headers, hints and the entries that hold them.
  };
  struct Stats {
    Bytes used;
    Bytes capacity;
    int64_t hits = 0;
    int64_t misses = 0;
  };

  explicit ImageCache(Bytes capacity) : capacity_(capacity) {}
  ~ImageCache();

  // The shelf for one field of a dataset. The cache must outlive it.
  std::shared_ptr<ImageShelf> ShelfFor(const std::shared_ptr<const Dataset>& dataset,
                                       const std::string& field) FL_EXCLUDES(mutex_);

  Stats stats() const;

 private:
  friend class ImageShelf;
  struct Slot {
    std::weak_ptr<const Dataset> dataset;
    std::string field;
    std::shared_ptr<ImageShelf> shelf;
  };

  bool TakePixels(int64_t bytes);
  bool TakeNotes(int64_t bytes) { return Take(note_bytes_, capacity_.notes, bytes); }
  bool Take(std::atomic<int64_t>& used, int64_t capacity, int64_t bytes) FL_EXCLUDES(mutex_);
  bool DropIdleShelf() FL_EXCLUDES(mutex_);

  const Bytes capacity_;
  std::atomic<int64_t> pixel_bytes_ = 0;
  std::atomic<int64_t> note_bytes_ = 0;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;
  std::atomic<Deadline> short_of_memory_until_ = Deadline::min();
  Mutex mutex_;
  std::vector<Slot> slots_ FL_GUARDED_BY(mutex_);  // The most recently opened is last.
};

class ImageShelf {
 public:
  // One way to decode a whole picture.
  struct Variant {
    ColorMode mode;
    int reduction;
    int orientation;
    bool operator==(const Variant&) const = default;
  };
  struct Notes {
    ImageHeader header;
    std::shared_ptr<const DecodeHints> hints;
  };
  struct Lookup {
    std::optional<Notes> notes;  // Set if the image was decoded before.
    bool has_pixels = false;     // Of any variant.
  };

  explicit ImageShelf(ImageCache& cache) : cache_(cache) {}
  ~ImageShelf();

  Lookup Find(int64_t index) const;
  std::optional<Image> FindPixels(int64_t index, const Variant& variant) const;

  // Keeps the notes, if there is room.
  void Remember(int64_t index, const Notes& notes);

  // Memory for a variant of an image that has notes, which the caller then fills and publishes.
  // Given at most once, and only if there is room.
  std::optional<Buffer> Reserve(int64_t index, const Variant& variant, int64_t bytes);
  void Publish(int64_t index, const Variant& variant, Image image);

 private:
  struct Pixels {
    Variant variant;
    Image image;  // Empty until it is published.
  };
  struct Entry {
    Notes notes;
    std::vector<Pixels> pixels;
  };
  struct alignas(64) Shard {
    mutable Mutex mutex;
    std::unordered_map<int64_t, Entry> entries FL_GUARDED_BY(mutex);
  };

  std::optional<Buffer> Allocate(int64_t bytes) FL_EXCLUDES(slab_mutex_);

  ImageCache& cache_;
  std::array<Shard, 64> shards_;
  std::atomic<int64_t> note_bytes_ = 0;
  // Pixels are cut from large slabs, which leave the heap unfragmented.
  Mutex slab_mutex_;
  Buffer slab_ FL_GUARDED_BY(slab_mutex_);  // The unused end of the newest.
  int64_t pixel_bytes_ FL_GUARDED_BY(slab_mutex_) = 0;
};

}  // namespace feedline
