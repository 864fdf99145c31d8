// What the server counts, in Prometheus's text format. docs/server.md lists the series.
//
// Labels are bounded: a dataset is labelled with its root's name, never with a client's text.
// Thread-safe.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/loader/data_loader.h"
#include "server/catalog.h"

namespace feedline {

class Metrics {
 public:
  struct DatasetCounters {
    prometheus::Counter& samples;
    prometheus::Counter& batches;
    prometheus::Counter& bytes;
    prometheus::Counter& server_wait;
    prometheus::Counter& trainer_wait;
  };

  // What is read off the server at the time of a scrape.
  struct Snapshot {
    int64_t streams = 0;
    int64_t steps_due = 0;
    DataLoader::Queues queues;
    bool draining = false;
  };

  explicit Metrics(const std::vector<Root>& roots);

  const DatasetCounters& For(const std::string& root_name) const { return datasets_.at(root_name); }

  // Counts and logs an error that a client is told of, and gives it back.
  absl::Status Report(absl::Status status);

  std::string Render(const Snapshot& snapshot, const Resources& resources) const;

 private:
  prometheus::Registry registry_;
  std::map<std::string, DatasetCounters> datasets_;
  std::map<absl::StatusCode, prometheus::Counter*> errors_;
};

}  // namespace feedline
