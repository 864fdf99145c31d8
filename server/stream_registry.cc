#include "server/stream_registry.h"

#include <random>

#include "absl/strings/str_format.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

constexpr size_t kMaxStreams = 4096;

std::string RandomId() {
  std::random_device random("/dev/urandom");
  return absl::StrFormat("%08x%08x%08x%08x", random(), random(), random(), random());
}

}  // namespace

absl::Status DrainingError() { return Unavailable("the server is draining"); }

absl::StatusOr<std::string> StreamRegistry::Add(const std::shared_ptr<Stream>& stream) {
  std::string id = RandomId();
  MutexLock lock(mutex_);
  if (closed_) return DrainingError();
  if (entries_.size() >= kMaxStreams) {
    return LimitExceeded(kMaxStreams, " streams are open, which is the limit");
  }
  entries_[id].stream = stream;
  return id;
}

absl::Status StreamRegistry::Reserve(const std::string& id, int64_t bytes) {
  MutexLock lock(mutex_);
  const Deadline deadline = Clock::now() + std::chrono::milliseconds(bytes <= memory_ ? 500 : 0);
  while (bytes > memory_ - reserved_ && removed_.WaitUntil(mutex_, deadline)) {
  }
  if (const int64_t room = memory_ - reserved_; bytes > room) {
    return LimitExceeded("this stream needs ", bytes >> 20,
                         " MiB for its batches, and the server has ", room >> 20,
                         " MiB left. Lower batch_size, or give the server more memory");
  }
  entries_.at(id).reserved += bytes;
  reserved_ += bytes;
  return absl::OkStatus();
}

void StreamRegistry::Remove(const std::string& id) {
  MutexLock lock(mutex_);
  if (const auto entry = entries_.extract(id)) reserved_ -= entry.mapped().reserved;
  removed_.NotifyAll();
}

absl::StatusOr<std::shared_ptr<Stream>> StreamRegistry::Find(const std::string& id) const {
  MutexLock lock(mutex_);
  if (const auto entry = entries_.find(id); entry != entries_.end()) {
    if (std::shared_ptr<Stream> stream = entry->second.stream.lock()) return stream;
  }
  return NotFound("no open stream has that stream_id; open a new one");
}

std::vector<std::shared_ptr<Stream>> StreamRegistry::All() const {
  std::vector<std::shared_ptr<Stream>> streams;
  MutexLock lock(mutex_);
  for (const auto& [id, entry] : entries_) {
    if (std::shared_ptr<Stream> stream = entry.stream.lock()) streams.push_back(std::move(stream));
  }
  return streams;
}

bool StreamRegistry::Close() {
  MutexLock lock(mutex_);
  return !std::exchange(closed_, true);
}

bool StreamRegistry::closed() const {
  MutexLock lock(mutex_);
  return closed_;
}

bool StreamRegistry::AwaitEmpty(Deadline deadline) const {
  MutexLock lock(mutex_);
  while (!entries_.empty() && removed_.WaitUntil(mutex_, deadline)) {
  }
  return entries_.empty();
}

}  // namespace feedline
