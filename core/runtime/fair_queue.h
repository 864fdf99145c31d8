// Decides which call a free worker of WorkStealingPool serves next: the first call that can use
// it, in the group that has had the least worker time.
//
// This is start-time fair queueing. A group saves up no credit while it asks for nothing, and does
// not shed its debt by pausing between calls. The queue owns no entry and reads no clock. It is
// not thread-safe.
#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <vector>

#include "core/runtime/mutex.h"

namespace feedline {

class FairQueue {
  struct Group;

 public:
  // How long a worker stays with one call while the workers are contested.
  static constexpr Duration kSlice = std::chrono::milliseconds(1);

  struct Entry {
    int64_t wanted() const { return max_workers - workers; }

    int64_t order = 0;        // In a group the lowest is first, and then the oldest.
    int64_t max_workers = 0;  // The entry's owner may change it at any time.
    int64_t workers = 0;
    Group* group = nullptr;
    bool overtook = false;
  };

  // Charges each group for its workers' time up to `now`. The other methods act at that time.
  void AdvanceTo(Clock::time_point now);

  void Add(Entry& entry, const void* group_key);
  // The entry must have no workers.
  void Remove(Entry& entry);

  // Null if no entry wants a worker.
  Entry* Next() const;

  void AddWorker(Entry& entry);
  void RemoveWorker(Entry& entry);

  // Whether a worker may be on another entry than it should: more than one group has entries, or
  // one has gone ahead of an older one.
  bool contested() const { return active_groups_ > 1 || overtakers_ > 0; }

 private:
  struct Group {
    Entry* FirstWanting() const;

    const void* key = nullptr;
    double service = 0;  // Worker seconds, on the scale of `floor_`.
    int64_t workers = 0;
    std::vector<Entry*> entries;  // In order.
  };

  Group& FindOrAddGroup(const void* key);
  void RaiseFloor();

  std::list<Group> groups_;
  int active_groups_ = 0;
  int overtakers_ = 0;
  double floor_ = 0;  // The least service among groups that want workers. It never falls.
  Clock::time_point now_;
};

}  // namespace feedline
