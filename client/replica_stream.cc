#include "client/replica_stream.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <utility>
#include <vector>

#include "client/heap_reserve.h"
#include "core/runtime/exceptions.h"
#include "core/spec/errors.h"
#include "proto/convert.h"
#include "proto/frame_reader.h"

namespace feedline {
namespace {

constexpr char kMethod[] = "/feedline.v1.Loader/StreamBatches";
constexpr size_t kReadBufferBytes = size_t{16} << 20;
constexpr auto kReconnectPause = std::chrono::milliseconds(100);

// The completion queue's tags point into this.
enum Event : uint8_t { kWoken, kStarted, kGreeted, kRead, kWritten, kFinished };
Event events[] = {kWoken, kStarted, kGreeted, kRead, kWritten, kFinished};

// Whether another stream could do better. Proxies and broken connections give any of these.
bool IsOutage(const absl::Status& status) {
  return status.ok() || absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         absl::IsUnknown(status) || absl::IsDeadlineExceeded(status);
}

}  // namespace

// One StreamBatches call, from its start to its status.
class ReplicaStream::Call {
 public:
  explicit Call(ReplicaStream& owner) : owner_(owner), frames_(owner.buffers_) {}

  absl::Status Run() {
    grpc::TemplatedGenericStub<v1::StreamRequest, grpc::ByteBuffer> stub(owner_.client_.channel());
    stream_ = stub.PrepareCall(&context_, kMethod, &owner_.queue_);
    stream_->StartCall(Await(kStarted));
    while (awaited_ > 0) Dispatch();
    grpc::Status status;
    stream_->Finish(&status, Await(kFinished));
    while (awaited_ > 0) Dispatch();
    for (const StepShuttle::Claim& claim : claims_) owner_.shuttle_.PutBack(claim);
    return fault_.ok() ? FromGrpc(status) : fault_;
  }

 private:
  void* Await(Event event) {
    ++awaited_;
    return &events[event];
  }

  void Dispatch() {
    void* tag = nullptr;
    bool ok = false;
    owner_.queue_.Next(&tag, &ok);
    const Event event = *static_cast<Event*>(tag);
    if (event == kWoken) {
      if (owner_.Woken()) context_.TryCancel();
      return SendWants();
    }
    --awaited_;
    if (!ok || event == kFinished) {
      broken_ = true;
    } else if (event == kStarted) {
      SendOpen();
    } else if (event == kGreeted) {
      round_trip_ = Clock::now() - started_;
      stream_->Read(&message_, Await(kRead));
    } else if (event == kRead) {
      Receive();
    } else {
      can_write_ = true;
      SendWants();
    }
  }

  void SendOpen() {
    started_ = Clock::now();
    stream_->ReadInitialMetadata(Await(kGreeted));
    v1::StreamRequest request;
    *request.mutable_open() = owner_.open_;
    stream_->Write(request, Await(kWritten));
  }

  void SendWants() {
    if (!can_write_ || broken_) return;
    v1::StreamRequest request;
    v1::Want& want = *request.mutable_want();
    while (const std::optional<StepShuttle::Claim> claim = owner_.shuttle_.TryPopJob()) {
      if (!claims_.empty() && claims_.back().job.generation != claim->job.generation) {
        claims_.clear();
        want.clear_steps();
      }
      want.set_generation(claim->job.generation);
      *want.add_steps() = ToProto(claim->job.step);
      claims_.push_back(*claim);
    }
    if (want.steps().empty()) return;
    can_write_ = false;
    stream_->Write(request, Await(kWritten));
  }

  void Receive() {
    try {
      fault_ = Unpack();
    } catch (...) {
      fault_ = CurrentExceptionStatus();
    }
    message_.Clear();
    if (fault_.ok()) return stream_->Read(&message_, Await(kRead));
    broken_ = true;
    context_.TryCancel();
  }

  absl::Status Unpack() {
    received_.clear();
    FL_ASSIGN_OR_RETURN(const v1::StreamResponse* head, frames_.Read(message_, received_));
    Note(*head);
    for (ReceivedStep& received : received_) {
      if (claims_.empty() || received.generation < claims_.front().job.generation) continue;
      if (received.step != claims_.front().job.step) return ProtocolError("a step out of turn");
      owner_.shuttle_.PushResult(claims_.front().ticket, std::move(received.batch));
      claims_.pop_front();
    }
    return absl::OkStatus();
  }

  void Note(const v1::StreamResponse& head) {
    MutexLock lock(owner_.mutex_);
    State& state = owner_.state_;
    if (head.has_opened()) {
      state.outage.clear();
      state.steps_ahead = head.opened().steps_ahead();
      state.steps_per_run = head.opened().steps_per_run();
      state.round_trip = round_trip_;
    } else if (head.has_indexing()) {
      const int64_t work_done = head.indexing().work_done();
      if (std::exchange(work_done_, work_done) != work_done) state.progressed = Clock::now();
    } else if (head.event_case() == v1::StreamResponse::EVENT_NOT_SET) {
      state.progressed = Clock::now();
    }
  }

  ReplicaStream& owner_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StreamRequest, grpc::ByteBuffer>> stream_;
  FrameReader frames_;
  grpc::ByteBuffer message_;
  std::vector<ReceivedStep> received_;
  std::deque<StepShuttle::Claim> claims_;  // Asked for, in order, and all of one generation.

  int awaited_ = 0;
  bool can_write_ = false;
  bool broken_ = false;
  absl::Status fault_;
  Deadline started_;
  Duration round_trip_{};
  int64_t work_done_ = -1;
};

absl::StatusOr<std::unique_ptr<ReplicaStream>> ReplicaStream::Start(const Client& client,
                                                                    v1::Open open,
                                                                    StepShuttle& shuttle,
                                                                    BufferPool& buffers,
                                                                    LogicalThreadPool& threads) {
  std::unique_ptr<ReplicaStream> stream(
      new ReplicaStream(client, std::move(open), shuttle, buffers));
  FL_ASSIGN_OR_RETURN(stream->thread_,
                      threads.StartThread("feedline-recv", [&self = *stream] { self.Run(); }));
  return stream;
}

ReplicaStream::~ReplicaStream() {
  stopping_ = true;
  Wake();
  thread_.Join();
  queue_.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
  }
}

void ReplicaStream::Wake() {
  {
    MutexLock lock(mutex_);
    if (std::exchange(alarm_set_, true)) return;
  }
  alarm_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &events[kWoken]);
}

bool ReplicaStream::Woken() {
  MutexLock lock(mutex_);
  alarm_set_ = false;
  return stopping_;
}

ReplicaStream::State ReplicaStream::state() const {
  MutexLock lock(mutex_);
  return state_;
}

void ReplicaStream::Run() {
  const HeapReserve read_buffers(kReadBufferBytes);
  while (!stopping_) {
    const absl::Status status = Call(*this).Run();
    {
      MutexLock lock(mutex_);
      // A server that admitted the stream may refuse it until it finds that the old one is dead.
      const bool crowded = absl::IsResourceExhausted(status) && state_.steps_ahead > 0;
      if (!(IsOutage(status) || crowded) || !client_.can_reconnect()) {
        state_.failure = IsOutage(status) ? client_.Unreachable(status.ToString()) : status;
        return;
      }
      if (state_.outage.empty()) ++state_.reconnects;
      state_.outage = status.ok() ? "it ended the stream" : std::string(status.message());
    }
    Pause();
  }
}

void ReplicaStream::Pause() {
  const auto until = std::chrono::system_clock::now() + kReconnectPause;
  void* tag = nullptr;
  bool ok = false;
  while (!stopping_ && queue_.AsyncNext(&tag, &ok, until) == queue_.GOT_EVENT) Woken();
}

}  // namespace feedline
