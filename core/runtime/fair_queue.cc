#include "core/runtime/fair_queue.h"

#include <algorithm>
#include <optional>

namespace feedline {

FairQueue::Entry* FairQueue::Group::FirstWanting() const {
  for (Entry* entry : entries) {
    if (entry->wanted() > 0) return entry;
  }
  return nullptr;
}

void FairQueue::AdvanceTo(Clock::time_point now) {
  const double elapsed = now > now_ ? ToSeconds(now - now_) : 0;
  now_ = std::max(now_, now);
  for (Group& group : groups_) group.service += elapsed * static_cast<double>(group.workers);
  RaiseFloor();
}

void FairQueue::RaiseFloor() {
  std::optional<double> least;
  for (Group& group : groups_) {
    group.service = std::max(group.service, floor_);
    if (group.FirstWanting()) least = std::min(least.value_or(group.service), group.service);
  }
  floor_ = least.value_or(floor_);
}

FairQueue::Group& FairQueue::FindOrAddGroup(const void* key) {
  // Debts end when they are paid, or when nobody is left to owe them to.
  groups_.remove_if([&](const Group& group) {
    return group.key != key && group.entries.empty() &&
           (group.service <= floor_ || active_groups_ == 0);
  });
  for (Group& group : groups_) {
    if (group.key == key) return group;
  }
  return groups_.emplace_back(Group{.key = key, .service = floor_});
}

void FairQueue::Add(Entry& entry, const void* group_key) {
  Group& group = FindOrAddGroup(group_key);
  const auto place = std::ranges::upper_bound(group.entries, entry.order, {}, &Entry::order);
  entry.overtook = place != group.entries.end();
  if (entry.overtook) ++overtakers_;
  group.entries.insert(place, &entry);
  if (group.entries.size() == 1) ++active_groups_;
  entry.group = &group;
  RaiseFloor();
}

void FairQueue::Remove(Entry& entry) {
  std::erase(entry.group->entries, &entry);
  if (entry.overtook) --overtakers_;
  if (entry.group->entries.empty()) --active_groups_;
  entry.group = nullptr;
}

FairQueue::Entry* FairQueue::Next() const {
  Entry* best = nullptr;
  double least = 0;
  for (const Group& group : groups_) {
    // Counting the slices under way spreads workers that come free together over the groups.
    const double service =
        std::max(group.service, floor_) + ToSeconds(kSlice) * static_cast<double>(group.workers);
    if (best && service >= least) continue;
    if (Entry* entry = group.FirstWanting()) {
      best = entry;
      least = service;
    }
  }
  return best;
}

void FairQueue::AddWorker(Entry& entry) {
  ++entry.workers;
  ++entry.group->workers;
}

void FairQueue::RemoveWorker(Entry& entry) {
  --entry.workers;
  --entry.group->workers;
}

}  // namespace feedline
