#include "client/client.h"

#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "absl/strings/str_format.h"
#include "core/spec/errors.h"
#include "proto/convert.h"
#include "proto/feedline.grpc.pb.h"

namespace feedline {
namespace {

using SystemClock = std::chrono::system_clock;

// For a call that isn't to wait for its server, on a network that drops packets in silence.
constexpr Duration kReachTimeout = std::chrono::seconds(5);

// The process that first used gRPC here, or 0.
std::atomic<pid_t> grpc_owner = 0;

absl::Status Initialize(const ClientOptions& options) {
  if (options.timeout <= Duration::zero()) return InvalidPipeline("timeout must be above 0");
  // Never shut down: starting gRPC's threads again for each client is slow.
  if (pid_t nobody = 0; grpc_owner.compare_exchange_strong(nobody, getpid())) grpc_init();
  return Client::CheckNotForked();
}

grpc::ChannelArguments Tuning(bool same_machine) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(256 << 20);
  // Without probing, the connection's window stays at 1 MiB. That keeps the bytes in the CPU's
  // cache, but would starve a link of any length.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, same_machine ? 0 : 1);
  arguments.SetInt(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, 512 << 10);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, (1 << 24) - 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return arguments;
}

}  // namespace

absl::Status Client::CheckNotForked() {
  if (const pid_t owner = grpc_owner; owner == 0 || owner == getpid()) return absl::OkStatus();
  return absl::InternalError(
      "this process was forked from one that had used Feedline, and gRPC doesn't survive a fork. "
      "Use the loader in the parent, or start processes with the \"spawn\" method");
}

Client::Client(std::string name, ClientOptions options, std::shared_ptr<grpc::Channel> channel,
               std::unique_ptr<PrivateServer> private_server)
    : name_(std::move(name)),
      options_(std::move(options)),
      private_server_(std::move(private_server)),
      channel_(std::move(channel)) {}

absl::StatusOr<std::shared_ptr<Client>> Client::Connect(const std::string& address,
                                                        ClientOptions options) {
  if (address.find(':') == std::string::npos || address.starts_with("http://") ||
      address.starts_with("https://")) {
    return InvalidPipeline("the server ", Quoted(address),
                           " is not an address such as 'loader:50051'");
  }
  FL_RETURN_IF_ERROR(Initialize(options));
  grpc::ChannelArguments arguments = Tuning(/*same_machine=*/address.starts_with("unix:"));
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // Clusters set http_proxy for the way out, which is not the way to their own servers.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  auto channel = grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  return std::shared_ptr<Client>(new Client("the server at " + Quoted(address), std::move(options),
                                            std::move(channel), nullptr));
}

absl::StatusOr<std::shared_ptr<Client>> Client::StartPrivate(const std::string& path,
                                                             ClientOptions options,
                                                             const std::string& program) {
  FL_RETURN_IF_ERROR(Initialize(options));
  int socket = -1;
  FL_ASSIGN_OR_RETURN(auto server, PrivateServer::Start(program, path, socket));
  auto channel =
      grpc::CreateCustomInsecureChannelFromFd("private", socket, Tuning(/*same_machine=*/true));
  return std::shared_ptr<Client>(
      new Client("the private server", std::move(options), std::move(channel), std::move(server)));
}

absl::Status Client::Unreachable(absl::string_view cause) const {
  if (cause.empty()) {
    return Unavailable(name_,
                       absl::StrFormat(" made no progress for %g s", ToSeconds(options_.timeout)));
  }
  if (!can_reconnect())
    return Unavailable(name_, " has ended (", cause, "). If it failed, standard error says why");
  return Unavailable("can't use ", name_, " (", cause,
                     "). Check the address, and that `feedline serve` is running there");
}

template <typename Response, typename Stub, typename Request>
absl::StatusOr<Response> Client::Call(Method<Response, Stub, Request> method,
                                      const Request& request, Wait wait) const {
  FL_RETURN_IF_ERROR(CheckNotForked());
  Stub stub(channel_);
  const bool brief = wait == Wait::kNo && can_reconnect();
  const auto deadline =
      SystemClock::now() + (brief ? std::min(options_.timeout, kReachTimeout) : options_.timeout);
  while (true) {
    grpc::CompletionQueue queue;
    grpc::ClientContext context;
    context.set_deadline(deadline);
    Response response;
    grpc::Status status;
    const auto call = (stub.*method)(&context, request, &queue);
    call->Finish(&response, &status, &context);

    void* tag = nullptr;
    bool ok = false;
    bool interrupted = false;
    while (queue.AsyncNext(&tag, &ok, SystemClock::now() + kInterruptPeriod) == queue.TIMEOUT) {
      interrupted = interrupted || Interrupted();
      if (interrupted) context.TryCancel();
    }
    if (interrupted) return absl::CancelledError("interrupted");
    if (status.ok()) return response;
    if (status.error_code() == grpc::DEADLINE_EXCEEDED) return Unreachable("no answer in time");
    if (status.error_code() != grpc::UNAVAILABLE) return FromGrpc(status);
    if (brief || !can_reconnect() || SystemClock::now() + 2 * kInterruptPeriod > deadline) {
      return Unreachable(FromGrpc(status).message());
    }
    std::this_thread::sleep_for(kInterruptPeriod);
    if (Interrupted()) return absl::CancelledError("interrupted");
  }
}

absl::StatusOr<std::vector<std::string>> Client::ListDatasets(Wait wait) const {
  FL_ASSIGN_OR_RETURN(const auto response, Call(&v1::Loader::Stub::AsyncListDatasets, {}, wait));
  return std::vector<std::string>(response.names().begin(), response.names().end());
}

absl::StatusOr<DatasetInfo> Client::Describe(const JobSpec& job, Wait wait) const {
  v1::DescribeRequest request;
  *request.mutable_pipeline() = ToProto(job);
  request.set_wait_seconds(std::min(1.0, ToSeconds(options_.timeout) / 4));
  int64_t work_done = -1;
  Deadline progressed = Clock::now();
  while (Clock::now() - progressed < options_.timeout) {
    FL_ASSIGN_OR_RETURN(const auto response, Call(&v1::Loader::Stub::AsyncDescribe, request, wait));
    if (response.has_info()) return FromProto(response.info());
    const int64_t now_done = response.indexing().work_done();
    if (std::exchange(work_done, now_done) != now_done) progressed = Clock::now();
  }
  return Unreachable("");
}

absl::StatusOr<v1::StatusResponse> Client::Status(Wait wait) const {
  return Call(&v1::Admin::Stub::AsyncStatus, {}, wait);
}

absl::StatusOr<int64_t> Client::DrainServer(Wait wait) const {
  FL_ASSIGN_OR_RETURN(const auto response, Call(&v1::Admin::Stub::AsyncDrain, {}, wait));
  return response.streams();
}

}  // namespace feedline
