#include "server/catalog.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/runtime/exceptions.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxOpenDatasets = 256;

absl::StatusOr<Root> ParseRoot(const std::string& argument) {
  std::error_code error;
  const size_t equals = argument.find('=');
  // A folder such as "split=train" is a path.
  const bool named = equals < argument.find('/') && !fs::exists(argument, error);
  const std::string given = named ? argument.substr(equals + 1) : argument;
  const fs::path path = fs::absolute(given, error);
  if (!NamesData(given)) return NotFound("there is no file or folder ", Quoted(given));

  const fs::path tidy = (path / "").lexically_normal().parent_path();
  const std::string name = Printable(named ? argument.substr(0, equals) : tidy.filename().string());
  if (name.empty()) return InvalidPipeline(Quoted(argument), " needs a name: write NAME=PATH");
  return Root{name, path};
}

Catalog::Result Index(const Root& place, const DatasetSpec& spec, IndexProgress& progress) {
  const Deadline start = Clock::now();
  try {
    FL_ASSIGN_OR_RETURN(std::shared_ptr<const Dataset> dataset,
                        OpenDataset(place.path, spec, progress, {place.may_read_beside}));
    spdlog::info("indexed {}: {} samples in {:.2f} s", Quoted(spec.name),
                 dataset->info().num_samples, ToSeconds(Clock::now() - start));
    return dataset;
  } catch (...) {
    return CurrentExceptionStatus();
  }
}

}  // namespace

bool NamesData(const std::string& path) {
  std::error_code error;
  if (fs::exists(path, error)) return true;
  const fs::path whole = fs::absolute(path, error);
  const std::string prefix = whole.filename().string() + "-images";
  return std::ranges::any_of(fs::directory_iterator(whole.parent_path(), error),
                             [&](const fs::directory_entry& entry) {
                               return entry.path().filename().string().starts_with(prefix);
                             });
}

absl::StatusOr<std::vector<Root>> ParseRoots(const std::vector<std::string>& arguments) {
  std::vector<Root> roots;
  for (const std::string& argument : arguments) {
    FL_ASSIGN_OR_RETURN(Root root, ParseRoot(argument));
    if (std::ranges::count(roots, root.name, &Root::name) > 0) {
      return InvalidPipeline("two paths have the name ", Quoted(root.name),
                             ". Tell them apart with NAME=PATH");
    }
    roots.push_back(std::move(root));
  }
  return roots;
}

std::optional<Catalog::Result> Catalog::Entry::Wait(Deadline deadline) const {
  MutexLock lock(mutex_);
  while (!result_ && done_.WaitUntil(mutex_, deadline)) {
  }
  if (result_) told_ = true;
  return result_;
}

bool Catalog::Entry::done() const {
  MutexLock lock(mutex_);
  return result_.has_value();
}

bool Catalog::Entry::spent() const {
  MutexLock lock(mutex_);
  return told_ && !result_->ok();
}

Catalog::~Catalog() {
  for (const std::shared_ptr<Entry>& entry : entries_) entry->progress_.cancelled = true;
}

absl::StatusOr<Root> Catalog::Resolve(absl::string_view name) const {
  for (const Root& root : roots_) {
    if (name == root.name) return root;
    if (!absl::StartsWith(name, root.name + "/")) continue;
    Root place = root;
    for (const absl::string_view part : absl::StrSplit(name.substr(root.name.size()), '/')) {
      if (part == ".." || absl::StrContains(part, '\0')) {
        return PermissionDenied(Quoted(name),
                                " leads outside what the server serves; a path can't "
                                "hold '..' or a null character");
      }
      if (part.empty() || part == ".") continue;
      absl::StrAppend(&place.path, "/", part);
      place.may_read_beside = true;
    }
    return place;
  }
  const auto append = [](std::string* out, const Root& root) { out->append(Quoted(root.name)); };
  return NotFound("the server has no dataset ", Quoted(name), "; it serves ",
                  absl::StrJoin(roots_, ", ", append), ", and paths inside those");
}

absl::Status Catalog::MakeRoom() {
  if (entries_.size() < kMaxOpenDatasets) return absl::OkStatus();
  for (auto entry = entries_.end(); entry != entries_.begin();) {
    --entry;
    if (entry->use_count() == 1 && (*entry)->done()) {
      entries_.erase(entry);
      return absl::OkStatus();
    }
  }
  return LimitExceeded(kMaxOpenDatasets, " datasets are in use, which is the limit");
}

absl::StatusOr<std::shared_ptr<const Catalog::Entry>> Catalog::Open(const DatasetSpec& spec) {
  FL_ASSIGN_OR_RETURN(const Root place, Resolve(spec.name));
  MutexLock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const std::shared_ptr<Entry>& entry) {
    return entry->path_ == place.path && entry->root_name_ == place.name &&
           entry->spec_.format == spec.format && entry->spec_.options == spec.options;
  });
  if (found != entries_.end()) {
    const std::shared_ptr<Entry> entry = std::move(*found);
    entries_.erase(found);
    if (!entry->spent()) return entries_.emplace_front(entry);
  }
  FL_RETURN_IF_ERROR(MakeRoom());
  const auto entry = std::make_shared<Entry>();
  entry->path_ = place.path;
  entry->spec_ = spec;
  entry->root_name_ = place.name;
  FL_ASSIGN_OR_RETURN(entry->thread_, threads_.StartThread("feedline-index", [place, &e = *entry] {
    Result result = Index(place, e.spec_, e.progress_);
    MutexLock lock(e.mutex_);
    e.result_ = std::move(result);
    e.done_.NotifyAll();
  }));
  return entries_.emplace_front(entry);
}

}  // namespace feedline
