#include "core/sources/image_walk.h"

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/sources/file_names.h"
#include "core/spec/errors.h"
#include "core/storage/file_type.h"

namespace feedline {
namespace {

// Some of these have no decoder. They are samples all the same, so that they fail by name.
constexpr absl::string_view kImageExtensions[] = {
    "jpg",  "jpeg", "png",  "webp",  "bmp", "ppm",  "pgm", "tif", "tiff",
    "jfif", "jpe",  "jif",  "pjpeg", "gif", "apng", "dib", "pbm", "pnm",
    "jp2",  "avif", "heic", "heif",  "j2k", "jxl",  "tga", "exr"};

// Files that lie beside images, often one for each, and unfinished or spare copies. Never opened.
constexpr absl::string_view kOtherExtensions[] = {
    "txt", "json", "xml", "csv", "tsv", "jsonl", "md",  "rst",     "yaml", "yml",       "toml",
    "ini", "html", "pdf", "log", "cls", "xmp",   "aae", "caption", "py",   "sh",        "ipynb",
    "npy", "npz",  "mat", "pt",  "pth", "pkl",   "h5",  "parquet", "db",   "zip",       "tar",
    "gz",  "tgz",  "mp4", "mov", "wav", "md5",   "bak", "tmp",     "part", "crdownload"};

// Links between folders can multiply the paths to one of them beyond any use.
constexpr int kMaxPathsToFolder = 1000;

class Walk {
 public:
  Walk(const Location& location, IndexProgress& progress, ImageVisitor visit)
      : location_(location), progress_(progress), visit_(visit) {}

  absl::Status Run() {
    FL_RETURN_IF_ERROR(VisitImages("", location_.entries));
    for (const Entry& entry : location_.entries) {
      if (entry.info.type == EntryType::kFolder) FL_RETURN_IF_ERROR(VisitTree(entry));
    }
    return absl::OkStatus();
  }

 private:
  using Trail = std::vector<uint64_t>;  // The ids of a folder and of those that led to it.

  // torchvision sorts a class's folders by whole path, so "a/b c" comes between "a/b" and "a/b/d".
  // A folder sorts after its parent, so taking the least pending path gives that order.
  absl::Status VisitTree(const Entry& top) {
    std::map<std::string, Trail, decltype(&NameLess)> pending(NameLess);
    pending.emplace(top.name, Trail{top.info.version.id});
    while (!pending.empty() && !stopped_) {
      const auto next = pending.extract(pending.begin());
      const std::string& folder = next.key();
      const Trail& trail = next.mapped();
      FL_ASSIGN_OR_RETURN(const Listing listing, List(folder, trail.back()));
      FL_RETURN_IF_ERROR(VisitImages(folder, listing));
      for (const auto& [name, info] : listing) {
        if (info.type != EntryType::kFolder || std::ranges::count(trail, info.version.id) > 0) {
          continue;
        }
        pending.emplace(JoinPath(folder, name), trail).first->second.push_back(info.version.id);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Listing> List(const std::string& folder, uint64_t id) {
    if (++paths_to_[id] > kMaxPathsToFolder) {
      return LimitExceeded("links lead to the folder ", Quoted(folder), " by more than ",
                           kMaxPathsToFolder, " paths; remove the links between its folders");
    }
    auto listing = Listing::Of(*location_.storage, JoinPath(location_.folder, folder), progress_);
    if (!listing.ok()) return WithContext(listing.status(), Quoted(folder));
    return listing;
  }

  absl::Status VisitImages(absl::string_view folder, const Listing& listing) {
    for (const Entry& entry : listing) {
      if (stopped_) break;
      const absl::StatusOr<bool> image = IsImageEntry(folder, entry);
      if (!image.ok()) return WithContext(image.status(), Quoted(JoinPath(folder, entry.name)));
      if (*image) stopped_ = !visit_(folder, entry);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> IsImageEntry(absl::string_view folder, const Entry& entry) {
    if (entry.info.type == EntryType::kFolder) return false;
    const std::string extension = Extension(entry.name);
    if (std::ranges::find(kImageExtensions, extension) != std::end(kImageExtensions)) return true;
    if (entry.info.type != EntryType::kFile) return false;
    const bool named_by_user = location_.kind == Location::Kind::kFile;
    if (!named_by_user && std::ranges::count(kOtherExtensions, extension) > 0) return false;
    FL_RETURN_IF_ERROR(progress_.Advance());
    const std::string path = JoinPath(location_.folder, JoinPath(folder, entry.name));
    FL_ASSIGN_OR_RETURN(const std::string head,
                        ReadHead(*location_.storage, path, entry.info.version, kSniffBytes));
    return IsImage(SniffFileType(head));
  }

  const Location& location_;
  IndexProgress& progress_;
  ImageVisitor visit_;
  std::unordered_map<uint64_t, int> paths_to_;
  bool stopped_ = false;
};

}  // namespace

absl::Status WalkImages(const Location& location, IndexProgress& progress, ImageVisitor visit) {
  return Walk(location, progress, visit).Run();
}

}  // namespace feedline
