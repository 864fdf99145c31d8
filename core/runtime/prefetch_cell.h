// The cells of a PrefetchIterator, and the shelf that they return to.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/runtime/mutex.h"
#include "core/runtime/prefetch_producer.h"

namespace feedline {

// Keeps recycled values for the producer to fill again. Thread-safe.
template <class T>
class CellShelf {
 public:
  // `producer` must live until Close.
  explicit CellShelf(PrefetchProducer<T>& producer) : producer_(&producer) {}

  // The value recycled last, or a new one.
  std::unique_ptr<T> Take() {
    MutexLock lock(mutex_);
    if (spare_.empty()) return std::make_unique<T>();
    std::unique_ptr<T> value = std::move(spare_.back());
    spare_.pop_back();
    return value;
  }

  void Return(std::unique_ptr<T> value) {
    MutexLock lock(mutex_);
    if (!producer_) return;
    producer_->Clear(*value);
    if (spare_.size() < limit_) spare_.push_back(std::move(value));
  }

  // Values beyond the limit are destroyed.
  void SetLimit(size_t limit) {
    MutexLock lock(mutex_);
    limit_ = limit;
    if (spare_.size() > limit) spare_.resize(limit);
  }

  // From now on, values that return are simply destroyed.
  void Close() {
    MutexLock lock(mutex_);
    producer_ = nullptr;
    spare_.clear();
  }

 private:
  Mutex mutex_;
  PrefetchProducer<T>* producer_ FL_GUARDED_BY(mutex_);
  size_t limit_ FL_GUARDED_BY(mutex_) = 0;
  std::vector<std::unique_ptr<T>> spare_ FL_GUARDED_BY(mutex_);
};

// Owns one value, or none, and recycles it when destroyed or assigned to. It may move to any thread
// and outlive its iterator.
template <class T>
class PrefetchCell {
 public:
  PrefetchCell() = default;
  explicit PrefetchCell(std::shared_ptr<CellShelf<T>> shelf)
      : shelf_(std::move(shelf)), value_(shelf_->Take()) {}
  PrefetchCell(PrefetchCell&&) noexcept = default;
  PrefetchCell& operator=(PrefetchCell&& other) noexcept {
    if (this != &other) {
      Recycle();
      shelf_ = std::move(other.shelf_);
      value_ = std::move(other.value_);
    }
    return *this;
  }
  ~PrefetchCell() { Recycle(); }

  explicit operator bool() const { return value_ != nullptr; }
  T& operator*() const { return *value_; }
  T* operator->() const { return value_.get(); }

  // Hands the value back now, and leaves the cell empty.
  void Recycle() {
    if (value_) shelf_->Return(std::move(value_));
    shelf_.reset();
  }

 private:
  std::shared_ptr<CellShelf<T>> shelf_;
  std::unique_ptr<T> value_;
};

}  // namespace feedline
