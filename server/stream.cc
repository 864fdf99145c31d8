#include "server/stream.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <utility>
#include <vector>

#include "core/runtime/exceptions.h"
#include "core/sampling/rng.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

absl::Status CheckExpectations(const v1::Open& open, const DatasetInfo& info) {
  if (!open.fingerprint().empty() && open.fingerprint() != info.fingerprint) {
    return StateMismatch("the job began on data with the fingerprint ", Quoted(open.fingerprint()),
                         ", but the server now has ", Quoted(info.fingerprint),
                         ". Serve the same files, or make a new loader");
  }
  if (open.order_version() != 0 && open.order_version() != kOrderVersion) {
    return StateMismatch("the client has order version ", open.order_version(),
                         ", but the server has ", kOrderVersion, ". Run the same release on both");
  }
  return absl::OkStatus();
}

absl::Status NotOpen() { return NotFound("that stream has ended; open a new one"); }

}  // namespace

Stream* Stream::Start(ServerState& state, std::string peer) {
  const std::shared_ptr<Stream> stream(new Stream(state, std::move(peer)));
  stream->self_ = stream;
  // At once, so that the client can time a round trip.
  stream->StartSendInitialMetadata();
  const absl::StatusOr<std::string> id = state.streams.Add(stream);
  stream->id_ = id.value_or("");
  stream->Continue(id.status());
  return stream.get();
}

Stream::~Stream() {
  if (meter_) meter_->Flush();
  entry_.reset();
  state_.streams.Remove(id_);
}

void Stream::OnReadDone(bool ok) {
  if (!ok) return EndRequests();
  v1::StreamRequest request;
  grpc::ProtoBufferReader reader(&request_);
  if (!request.ParseFromZeroCopyStream(&reader)) {
    return Continue(InvalidPipeline("the request is not a StreamRequest"));
  }
  if (std::exchange(open_seen_, true)) {
    return Continue(request.has_want() ? Want(request.want())
                                       : InvalidPipeline("only Wants may follow a stream's Open"));
  }
  if (!request.has_open()) return Continue(InvalidPipeline("a stream must begin with an Open"));
  const absl::Status scheduled =
      state_.resources->threads.Schedule([self = shared_from_this(), request = std::move(request)] {
        self->Continue(self->Open(request.open()));
      });
  if (!scheduled.ok()) Continue(scheduled);
}

void Stream::Continue(const absl::Status& status) {
  {
    MutexLock lock(mutex_);
    if (!status.ok()) EndWith(status);
    if (!ending_) StartRead(&request_);
  }
  Pump();
}

absl::Status Stream::Open(const v1::Open& open) try {
  FL_ASSIGN_OR_RETURN(JobSpec job, FromProto(open.pipeline()));
  FL_ASSIGN_OR_RETURN(auto entry, state_.catalog.Open(job.dataset));
  FL_ASSIGN_OR_RETURN(auto dataset, AwaitIndex(*entry, /*report=*/open.on_demand()));
  FL_RETURN_IF_ERROR(CheckExpectations(open, dataset->info()));
  FL_ASSIGN_OR_RETURN(std::unique_ptr<DataLoader> loader,
                      DataLoader::Create(std::move(dataset), nullptr,
                                         {.split = job.split,
                                          .pipeline = job.pipeline,
                                          .resources = state_.resources,
                                          .leave_widening = open.accept_widening()}));
  FL_RETURN_IF_ERROR(state_.streams.Reserve(id_, loader->memory_needed()));
  if (open.on_demand()) {
    loader->AwaitRequests();
  } else {
    FL_RETURN_IF_ERROR(loader->Seek(FromProto(open.start())));
  }

  v1::StreamResponse event;
  v1::Opened& opened = *event.mutable_opened();
  opened.set_stream_id(id_);
  opened.set_steps_per_epoch(loader->steps());
  opened.set_steps_ahead(loader->steps_ahead());
  opened.set_steps_per_run(loader->depth().steps_per_job);

  MutexLock lock(mutex_);
  if (ending_) return absl::CancelledError();
  outbox_.AddEvent(event);
  meter_.emplace(state_.metrics.For(entry->root_name()));
  cursor_ = loader->cursor();
  on_demand_ = open.on_demand();
  job_ = std::move(job);
  entry_ = std::move(entry);
  loader_ = std::move(loader);
  return absl::OkStatus();
} catch (...) {
  return CurrentExceptionStatus();
}

Catalog::Result Stream::AwaitIndex(const Catalog::Entry& entry, bool report) {
  for (int tenths = 1;; ++tenths) {
    if (auto result = entry.Wait(Clock::now() + std::chrono::milliseconds(100))) return *result;
    {
      MutexLock lock(mutex_);
      if (ending_) return absl::CancelledError();
      if (!report || tenths % 10 != 0 || !outbox_.empty()) continue;
      v1::StreamResponse event;
      event.mutable_indexing()->set_work_done(entry.work_done());
      outbox_.AddEvent(event);
    }
    Pump();
  }
}

absl::Status Stream::Want(const v1::Want& want) {
  std::vector<Step> steps;
  for (const v1::Step& step : want.steps()) steps.push_back(FromProto(step));
  MutexLock control(control_);
  {
    MutexLock lock(mutex_);
    if (ending_ || server_draining_ || want.generation() < generation_) return absl::OkStatus();
    if (want.generation() == generation_) return loader_->Request(steps);
  }
  const auto start_over = [&](DataLoader& loader) {
    loader.AwaitRequests();
    return loader.Request(steps);
  };
  return Restart(start_over, want.generation(), /*on_demand=*/true);
}

absl::StatusOr<int64_t> Stream::Reset(Cursor start) {
  int64_t generation = 0;
  {
    MutexLock control(control_);
    mutex_.Lock();
    generation = generation_;
    mutex_.Unlock();
    if (__builtin_add_overflow(generation, 1, &generation)) return NotOpen();
    FL_RETURN_IF_ERROR(Restart([&](DataLoader& loader) { return loader.Seek(start); }, generation,
                               /*on_demand=*/false));
  }
  return generation;
}

absl::Status Stream::Restart(absl::FunctionRef<absl::Status(DataLoader&)> move, int64_t generation,
                             bool on_demand) {
  DataLoader* loader = nullptr;
  {
    MutexLock lock(mutex_);
    if (server_draining_) return DrainingError();
    if (ending_ || loader_ == nullptr) return NotOpen();
    loader = loader_.get();
    restarting_ = true;
  }
  absl::Status status = move(*loader);
  {
    MutexLock lock(mutex_);
    restarting_ = false;
    if (status.ok()) {
      generation_ = generation;
      on_demand_ = on_demand;
      cursor_ = loader->cursor();
      at_end_ = false;
    }
  }
  Pump();
  return status;
}

absl::StatusOr<Cursor> Stream::Drain() {
  v1::StreamResponse event;
  {
    MutexLock control(control_);
    MutexLock lock(mutex_);
    if (ending_ || loader_ == nullptr) return NotOpen();
    loader_->EndEarly();
    *event.mutable_drained()->mutable_cursor() = ToProto(cursor_);
    outbox_.AddEvent(event);
    EndWith(absl::OkStatus());
  }
  Pump();
  return FromProto(event.drained().cursor());
}

void Stream::DrainServer() {
  {
    MutexLock control(control_);
    MutexLock lock(mutex_);
    if (ending_) return;
    server_draining_ = true;
    v1::StreamResponse event;
    event.mutable_server_draining();
    outbox_.AddEvent(event);
    if (loader_ == nullptr || at_end_) {
      ending_ = DrainingError();
    } else {
      loader_->EndEarly();
    }
  }
  Pump();
}

void Stream::EndRequests() {
  {
    MutexLock control(control_);
    MutexLock lock(mutex_);
    client_closed_ = true;
    if (loader_ == nullptr || at_end_) {
      EndWith(absl::OkStatus());
    } else {
      loader_->EndRequests();
    }
  }
  Pump();
}

void Stream::OnWriteDone(bool ok) {
  response_.Clear();
  mutex_.Lock();
  writing_ = false;
  mutex_.Unlock();
  ok ? Pump() : Abort();
}

void Stream::OnCancel() { Abort(); }

void Stream::Abort() {
  {
    MutexLock lock(mutex_);
    outbox_ = FrameWriter();
    ending_ = absl::CancelledError();
  }
  Pump();
}

void Stream::EndWith(absl::Status status) {
  if (!ending_) ending_ = state_.metrics.Report(std::move(status));
}

void Stream::Pump() {
  std::optional<absl::Status> finish;
  {
    MutexLock lock(mutex_);
    if (writing_ || finished_) return;
    const bool running = loader_ != nullptr && !ending_ && !restarting_ && !at_end_;
    if (running && outbox_.empty()) TakeBatches();
    if (meter_) {
      const bool starved = running && outbox_.empty() && loader_->steps_due() > 0;
      meter_->WaitOn(starved ? StreamMeter::Side::kServer : StreamMeter::Side::kTrainer);
    }
    if (!outbox_.empty()) {
      grpc::ByteBuffer message = outbox_.Pop();
      response_.Swap(&message);
      writing_ = true;
    } else if (ending_) {
      finish = ending_;
      finished_ = true;
    } else {
      return;
    }
  }
  finish ? Finish(ToGrpc(*finish)) : StartWrite(&response_);
}

void Stream::TakeBatches() {
  const auto results = loader_->TryNext([this] { Pump(); });
  if (!results) return;
  if (!results->ok()) return EndWith(results->status());
  if (!**results) return ReachEnd();
  for (const auto& [step, batch] : ***results) {
    if (batch.ok()) {
      outbox_.AddBatch(step, generation_, *batch);
      meter_->Sent(step, *batch);
      continue;
    }
    absl::Status error = WithContext(batch.status(), "dataset " + Quoted(job_.dataset.name));
    if (!on_demand_) return EndWith(std::move(error));
    outbox_.AddError(step, generation_, state_.metrics.Report(std::move(error)));
  }
  cursor_ = loader_->cursor();
}

void Stream::ReachEnd() {
  at_end_ = true;
  const bool complete = loader_->steps_due() == 0;
  if (complete && !on_demand_) {
    v1::StreamResponse event;
    event.mutable_epoch_end()->set_generation(generation_);
    outbox_.AddEvent(event);
  }
  if (complete && client_closed_) {
    ending_ = absl::OkStatus();
  } else if (server_draining_) {
    ending_ = DrainingError();
  }
}

// Destroying the loader waits for the samples in hand, which is too long for one of gRPC's threads.
void Stream::OnDone() {
  const std::shared_ptr<Stream> self = std::move(self_);
  if (!state_.resources->threads.Schedule([self] { self->Release(); }).ok()) Release();
}

void Stream::Release() {
  std::unique_ptr<DataLoader> loader;  // Destroyed after the locks.
  MutexLock control(control_);
  MutexLock lock(mutex_);
  loader = std::move(loader_);
}

std::optional<v1::StreamStatus> Stream::Status() {
  MutexLock lock(mutex_);
  if (loader_ == nullptr) return std::nullopt;
  meter_->Flush();
  v1::StreamStatus status = meter_->totals();
  status.set_dataset(job_.dataset.name);
  status.set_peer(Printable(peer_));
  status.set_rank(job_.split.rank);
  status.set_world_size(job_.split.world_size);
  *status.mutable_cursor() = ToProto(cursor_);
  return status;
}

void Stream::AddTo(Metrics::Snapshot& snapshot) {
  MutexLock lock(mutex_);
  ++snapshot.streams;
  if (loader_ == nullptr) return;
  meter_->Flush();
  const DataLoader::Queues queues = loader_->queues();
  snapshot.steps_due += restarting_ ? 0 : loader_->steps_due();
  snapshot.queues.jobs_in_flight += queues.jobs_in_flight;
  snapshot.queues.jobs_ready += queues.jobs_ready;
  snapshot.queues.bytes_ready += queues.bytes_ready;
}

}  // namespace feedline
