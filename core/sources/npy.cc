#include "core/sources/npy.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/sources/array_table.h"
#include "core/sources/file_names.h"
#include "core/sources/npy_header.h"
#include "core/storage/file_type.h"

namespace feedline {
namespace {

constexpr char kName[] = "npy";
constexpr size_t kMaxFiles = 256;

bool HasNpyName(const Entry& entry) {
  return entry.info.type != EntryType::kFolder && Extension(entry.name) == "npy";
}

std::string FieldName(const Entry& entry) {
  const size_t dot = entry.name.rfind('.');
  return Printable(HasNpyName(entry) && dot > 0 ? entry.name.substr(0, dot) : entry.name);
}

absl::StatusOr<NpyHeader> ReadHeader(const Location& location, const Entry& entry) {
  const FileVersion& version = entry.info.version;
  FL_ASSIGN_OR_RETURN(const std::unique_ptr<File> file,
                      location.storage->Open(JoinPath(location.folder, entry.name), version));
  return ReadNpyHeader(*file, version.size);
}

absl::StatusOr<TableArray> OpenArray(const Location& location, const Entry& entry,
                                     int64_t& resident_bytes, IndexProgress& progress) {
  FL_RETURN_IF_ERROR(progress.Advance());
  FL_RETURN_IF_ERROR(RequireFile(entry));
  absl::StatusOr<NpyHeader> header = ReadHeader(location, entry);
  FL_RETURN_IF_ERROR(WithContext(header.status(), Quoted(entry.name)));
  for (ArrayColumn& column : header->columns) {
    if (!column.field.name.empty()) continue;
    column.field.name = FieldName(entry);
    column.named_after_dataset = location.kind == Location::Kind::kFile;
  }
  FL_ASSIGN_OR_RETURN(auto file,
                      ArrayFile::Open(location, entry, header->layout, resident_bytes, progress));
  return TableArray{std::move(file), std::move(header->columns)};
}

absl::StatusOr<int64_t> CountFiles(const Location& location, int64_t /*enough*/,
                                   IndexProgress& /*progress*/) {
  const int64_t named = std::ranges::count_if(location.entries, HasNpyName);
  if (named > 0 || location.kind != Location::Kind::kFile) return named;
  FL_ASSIGN_OR_RETURN(const std::string head,
                      ReadHead(*location.storage, JoinPath(location.folder, location.leaf),
                               location.entries.front().info.version, kSniffBytes));
  return SniffFileType(head) == FileType::kNpy;
}

absl::StatusOr<std::shared_ptr<const Dataset>> Open(const Location& location,
                                                    ArgumentReader& options,
                                                    IndexProgress& progress) {
  FL_RETURN_IF_ERROR(options.Finish());
  std::vector<const Entry*> files;
  for (const Entry& entry : location.entries) {
    if (location.kind == Location::Kind::kFile || HasNpyName(entry)) files.push_back(&entry);
  }
  if (files.size() > kMaxFiles) {
    return LimitExceeded("the folder has ", files.size(),
                         " .npy files, and each would be a field (", kMaxFiles,
                         " at most); if each is a sample, join them with np.stack, and "
                         "if they lie beside images, pass format='image_folder'");
  }
  int64_t resident_bytes = 0;
  std::vector<TableArray> arrays;
  for (const Entry* entry : files) {
    FL_ASSIGN_OR_RETURN(arrays.emplace_back(),
                        OpenArray(location, *entry, resident_bytes, progress));
  }
  return MakeArrayTable(kName, std::move(arrays));
}

}  // namespace

Format NpyFormat() { return {kName, ".npy files", CountFiles, Open}; }

}  // namespace feedline
