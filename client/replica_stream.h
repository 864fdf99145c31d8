// Works a shuttle's jobs by asking one server for them, on a thread of its own.
//
// It takes steps from the shuttle, sends them as Wants, and pushes the batches that come back. When
// the stream is lost it puts its steps back and opens another. Thread-safe.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "client/client.h"
#include "core/runtime/buffer_pool.h"
#include "core/runtime/logical_thread_pool.h"
#include "core/runtime/shuttle.h"
#include "core/tensor/batch.h"

namespace feedline {

struct WantedStep {
  Step step;
  int64_t generation = 0;  // Raised whenever the shuttle is abandoned.
};
using StepShuttle = Shuttle<WantedStep, absl::StatusOr<Batch>>;

class ReplicaStream {
 public:
  struct State {
    Deadline progressed;   // When the server last showed progress.
    absl::Status failure;  // Set for good if opening the stream again would not help.
    std::string outage;    // Why the stream was lost, until another opens.
    int64_t reconnects = 0;
    // 0 until a stream has opened.
    int64_t steps_ahead = 0;
    int64_t steps_per_run = 0;
    Duration round_trip{};
  };

  // All the references must outlive the stream.
  static absl::StatusOr<std::unique_ptr<ReplicaStream>> Start(const Client& client, v1::Open open,
                                                              StepShuttle& shuttle,
                                                              BufferPool& buffers,
                                                              LogicalThreadPool& threads);
  // Cancels the stream, and waits for the thread.
  ~ReplicaStream();

  // Call after pushing jobs.
  void Wake() FL_EXCLUDES(mutex_);

  State state() const FL_EXCLUDES(mutex_);

 private:
  class Call;

  ReplicaStream(const Client& client, v1::Open open, StepShuttle& shuttle, BufferPool& buffers)
      : client_(client), open_(std::move(open)), shuttle_(shuttle), buffers_(buffers) {}

  void Run() FL_EXCLUDES(mutex_);
  void Pause() FL_EXCLUDES(mutex_);
  // Call when the alarm has gone off. True if the stream is to stop.
  bool Woken() FL_EXCLUDES(mutex_);

  const Client& client_;
  const v1::Open open_;
  StepShuttle& shuttle_;
  BufferPool& buffers_;
  grpc::CompletionQueue queue_;
  grpc::Alarm alarm_;
  std::atomic<bool> stopping_ = false;

  mutable Mutex mutex_;
  bool alarm_set_ FL_GUARDED_BY(mutex_) = false;
  State state_ FL_GUARDED_BY(mutex_);
  LogicalThread thread_;
};

}  // namespace feedline
