// The paths that a server serves, and the datasets that have been opened under them.
//
// A dataset is indexed in the background on first use, once however many clients ask, and then
// stays the same snapshot. No name reaches outside the roots, though links under one are followed.
// Thread-safe.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/runtime/logical_thread_pool.h"
#include "core/sources/registry.h"

namespace feedline {

struct Root {
  std::string name;
  std::string path;
  bool may_read_beside = false;  // As in OpenOptions.
};

// Whether the path exists, or is the prefix of IDX files: "mnist/train" for
// "mnist/train-images-...".
bool NamesData(const std::string& path);

// Reads "[NAME=]PATH" arguments, and checks that the paths exist and the names differ.
absl::StatusOr<std::vector<Root>> ParseRoots(const std::vector<std::string>& arguments);

class Catalog {
 public:
  using Result = absl::StatusOr<std::shared_ptr<const Dataset>>;

  class Entry {
   public:
    // Nothing if indexing is still going on at the deadline.
    std::optional<Result> Wait(Deadline deadline) const FL_EXCLUDES(mutex_);
    int64_t work_done() const { return progress_.work_done; }
    const std::string& root_name() const { return root_name_; }

   private:
    friend class Catalog;

    bool done() const FL_EXCLUDES(mutex_);
    // It failed and a client has been told. The next one tries again: the cause may be mended.
    bool spent() const FL_EXCLUDES(mutex_);

    std::string path_;
    DatasetSpec spec_;
    std::string root_name_;
    IndexProgress progress_;
    mutable Mutex mutex_;
    mutable CondVar done_;
    std::optional<Result> result_ FL_GUARDED_BY(mutex_);
    mutable bool told_ FL_GUARDED_BY(mutex_) = false;
    LogicalThread thread_;  // Last, so that it is joined first.
  };

  // `threads` must outlive the catalog.
  Catalog(std::vector<Root> roots, LogicalThreadPool& threads)
      : roots_(std::move(roots)), threads_(threads) {}
  // Cancels indexing.
  ~Catalog();

  const std::vector<Root>& roots() const { return roots_; }

  // Does not wait for indexing.
  absl::StatusOr<std::shared_ptr<const Entry>> Open(const DatasetSpec& spec) FL_EXCLUDES(mutex_);

 private:
  // The dataset's own path, under the name of the root that holds it.
  absl::StatusOr<Root> Resolve(absl::string_view name) const;
  absl::Status MakeRoom() FL_REQUIRES(mutex_);

  const std::vector<Root> roots_;
  LogicalThreadPool& threads_;
  Mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_ FL_GUARDED_BY(mutex_);  // The latest used is first.
};

}  // namespace feedline
