#include "core/loader/image_cache.h"

#include <algorithm>
#include <utility>

#include "core/runtime/system_limits.h"

namespace feedline {
namespace {

constexpr int64_t kSmallestSlab = int64_t{4} << 20;
constexpr int64_t kLargestSlab = int64_t{64} << 20;
// A node of the map, its bucket, and the allocator's share of both.
constexpr int64_t kEntryBytes = 128;

}  // namespace

ImageCache::~ImageCache() = default;

std::shared_ptr<ImageShelf> ImageCache::ShelfFor(const std::shared_ptr<const Dataset>& dataset,
                                                 const std::string& field) {
  std::vector<Slot> before;  // Shelves of datasets that are gone are freed after the lock.
  MutexLock lock(mutex_);
  before.swap(slots_);
  std::shared_ptr<ImageShelf> shelf;
  for (const Slot& slot : before) {
    if (slot.dataset.lock() == dataset && slot.field == field) {
      shelf = slot.shelf;
    } else if (!slot.dataset.expired()) {
      slots_.push_back(slot);
    }
  }
  if (shelf == nullptr) shelf = std::make_shared<ImageShelf>(*this);
  slots_.push_back({dataset, field, shelf});
  return shelf;
}

ImageCache::Stats ImageCache::stats() const {
  return {{pixel_bytes_, note_bytes_}, capacity_, hits_, misses_};
}

bool ImageCache::TakePixels(int64_t bytes) {
  if (Clock::now() < short_of_memory_until_.load()) return false;
  if (!Take(pixel_bytes_, capacity_.pixels, bytes)) return false;
  // The capacity knows nothing of a trainer, or of other servers, in the same container.
  if (MemoryAvailable() - bytes > MemoryLimit() / 5) return true;
  pixel_bytes_ -= bytes;
  short_of_memory_until_ = Clock::now() + std::chrono::seconds(5);
  return false;
}

bool ImageCache::Take(std::atomic<int64_t>& used, int64_t capacity, int64_t bytes) {
  if (bytes > capacity) return false;
  for (int64_t now = used;;) {
    if (now + bytes <= capacity) {
      if (used.compare_exchange_weak(now, now + bytes)) return true;
    } else if (DropIdleShelf()) {
      now = used;
    } else {
      return false;
    }
  }
}

bool ImageCache::DropIdleShelf() {
  std::shared_ptr<ImageShelf> dropped;  // Freed after the lock.
  MutexLock lock(mutex_);
  const auto idle =
      std::ranges::find_if(slots_, [](const Slot& slot) { return slot.shelf.use_count() == 1; });
  if (idle == slots_.end()) return false;
  dropped = std::move(idle->shelf);
  slots_.erase(idle);
  return true;
}

ImageShelf::~ImageShelf() {
  cache_.pixel_bytes_ -= pixel_bytes_;
  cache_.note_bytes_ -= note_bytes_;
}

ImageShelf::Lookup ImageShelf::Find(int64_t index) const {
  const Shard& shard = shards_[index % shards_.size()];
  MutexLock lock(shard.mutex);
  const auto found = shard.entries.find(index);
  if (found == shard.entries.end()) return {};
  const auto published = [](const Pixels& pixels) { return pixels.image.view.data != nullptr; };
  return {found->second.notes, std::ranges::any_of(found->second.pixels, published)};
}

std::optional<Image> ImageShelf::FindPixels(int64_t index, const Variant& variant) const {
  const Shard& shard = shards_[index % shards_.size()];
  MutexLock lock(shard.mutex);
  if (const auto found = shard.entries.find(index); found != shard.entries.end()) {
    for (const Pixels& pixels : found->second.pixels) {
      if (pixels.variant != variant || pixels.image.view.data == nullptr) continue;
      ++cache_.hits_;
      return pixels.image;
    }
  }
  ++cache_.misses_;
  return std::nullopt;
}

void ImageShelf::Remember(int64_t index, const Notes& notes) {
  Shard& shard = shards_[index % shards_.size()];
  const int64_t bytes = kEntryBytes + (notes.hints ? notes.hints->bytes() : 0);
  MutexLock lock(shard.mutex);
  const auto found = shard.entries.find(index);
  if (found != shard.entries.end() && (found->second.notes.hints || !notes.hints)) return;
  if (!cache_.TakeNotes(bytes)) return;
  note_bytes_ += bytes;
  shard.entries[index].notes = notes;
}

std::optional<Buffer> ImageShelf::Reserve(int64_t index, const Variant& variant, int64_t bytes) {
  Shard& shard = shards_[index % shards_.size()];
  MutexLock lock(shard.mutex);
  const auto found = shard.entries.find(index);
  if (found == shard.entries.end()) return std::nullopt;
  std::vector<Pixels>& pixels = found->second.pixels;
  if (std::ranges::count(pixels, variant, &Pixels::variant) > 0) return std::nullopt;
  std::optional<Buffer> memory = Allocate(bytes);
  if (memory) pixels.push_back({variant});
  return memory;
}

void ImageShelf::Publish(int64_t index, const Variant& variant, Image image) {
  Shard& shard = shards_[index % shards_.size()];
  MutexLock lock(shard.mutex);
  std::ranges::find(shard.entries.at(index).pixels, variant, &Pixels::variant)->image =
      std::move(image);
}

std::optional<Buffer> ImageShelf::Allocate(int64_t bytes) {
  // Kernels read a little past a picture, and its neighbour may still be being written.
  const size_t needed =
      (bytes + Buffer::kSlack + Buffer::kAlignment - 1) / Buffer::kAlignment * Buffer::kAlignment;
  MutexLock lock(slab_mutex_);
  if (needed > slab_.size()) {
    const int64_t usual = std::min(std::clamp(pixel_bytes_ / 4, kSmallestSlab, kLargestSlab),
                                   cache_.capacity_.pixels / 8);
    // A large picture gets a slab to itself, which bounds the waste at a slab's end.
    const bool alone = static_cast<int64_t>(needed) > usual / 4;
    const int64_t size = alone ? needed : usual;
    if (!cache_.TakePixels(size)) return std::nullopt;
    pixel_bytes_ += size;
    Buffer slab = BufferPool(/*max_idle_bytes=*/0).Acquire(size);
    if (alone) return slab.Slice(0, bytes);
    slab_ = std::move(slab);
  }
  Buffer memory = slab_.Slice(0, bytes);
  slab_ = slab_.Slice(needed, slab_.size() - needed);
  return memory;
}

}  // namespace feedline
