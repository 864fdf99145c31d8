#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <spdlog/spdlog.h>

#include <mutex>

#include "core/spec/errors.h"
#include "server/address.h"
#include "server/admin_service.h"
#include "server/http_server.h"
#include "server/loader_service.h"
#include "server/stream.h"

namespace feedline {
namespace {

constexpr int kMaxRequestBytes = 4 << 20;

void Tune(grpc::ServerBuilder& builder, bool keepalive) {
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // By default a second server would share the port, and take some of the first one's clients.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Pings find trainers whose machine has gone. A private server's trainer can't reconnect, and
  // may stand in a debugger for as long as it likes.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive ? 60'000 : INT_MAX);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
}

class GrpcServer final : public Server {
 public:
  GrpcServer(const ServerOptions& options, std::optional<ListenAddress> address)
      : address_(std::move(address)),
        state_(options.roots, options.resources),
        loader_service_(state_),
        admin_service_(state_, !address_ || address_->local, [this] { BeginDrain(); }) {}

  ~GrpcServer() override {
    if (grpc_ != nullptr) Stop(Clock::now());
    state_.streams.AwaitEmpty(kNever);
  }

  absl::Status Listen(std::optional<int> socket) {
    static std::once_flag once;
    std::call_once(once, [] {
      grpc::EnableDefaultHealthCheckService(true);
      grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    });
    grpc::ServerBuilder builder;
    Tune(builder, /*keepalive=*/!socket);
    builder.RegisterService(&loader_service_).RegisterService(&admin_service_);
    int port = 0;
    if (address_) builder.AddListeningPort(address(), grpc::InsecureServerCredentials(), &port);
    if (!address_ || !address_->IsLiveSocket()) grpc_ = builder.BuildAndStart();
    if (grpc_ == nullptr) {
      return Unavailable("can't listen on ", Printable(address()),
                         ". If it is in use, choose another with --listen");
    }
    if (address_ && address_->port == 0) address_->port = port;
    if (socket) grpc::AddInsecureChannelFromFd(grpc_.get(), *socket);
    grpc_->GetHealthCheckService()->SetServingStatus(v1::Loader::service_full_name(), true);
    return absl::OkStatus();
  }

  absl::Status ServeMetrics(ListenAddress address) {
    using Reply = HttpServer::Reply;
    HttpServer::Pages pages = {
        {"/metrics", [this] { return Reply{200, RenderMetrics()}; }},
        {"/healthz", [] { return Reply{200, "ok\n"}; }},
        {"/readyz", [this] { return draining() ? Reply{503, "draining\n"} : Reply{200, "ok\n"}; }},
    };
    FL_ASSIGN_OR_RETURN(http_, HttpServer::Start(std::move(address), std::move(pages)));
    return absl::OkStatus();
  }

  std::string address() const override { return address_ ? address_->Text() : ""; }
  std::string metrics_address() const override { return http_ ? http_->address().Text() : ""; }
  bool draining() const override { return state_.streams.closed(); }

  void BeginDrain() override {
    if (!state_.streams.Close()) return;
    grpc_->GetHealthCheckService()->Shutdown();
    const std::vector<std::shared_ptr<Stream>> streams = state_.streams.All();
    spdlog::info("draining {} streams", streams.size());
    for (const std::shared_ptr<Stream>& stream : streams) stream->DrainServer();
  }

  void Stop(Deadline deadline) override {
    BeginDrain();
    if (!state_.streams.AwaitEmpty(deadline) && !state_.streams.All().empty()) {
      spdlog::warn("cancelling the streams that are left");
    }
    // What streams sent last may still be on its way. Health watchers never end by themselves.
    const Duration grace = std::min<Duration>(deadline - Clock::now(), std::chrono::seconds(1));
    grpc_->Shutdown(std::chrono::system_clock::now() + grace);
  }

 private:
  std::string RenderMetrics() {
    Metrics::Snapshot snapshot{.draining = draining()};
    for (const std::shared_ptr<Stream>& stream : state_.streams.All()) stream->AddTo(snapshot);
    return state_.metrics.Render(snapshot, *state_.resources);
  }

  std::optional<ListenAddress> address_;
  ServerState state_;
  LoaderService loader_service_;
  AdminService admin_service_;
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  std::optional<ListenAddress> address;
  if (!options.listen.empty()) {
    FL_ASSIGN_OR_RETURN(address, ListenAddress::Parse(options.listen));
    if (!address->local && !options.insecure) {
      return PermissionDenied("listening on ", Printable(options.listen),
                              " lets anyone who can reach this machine read the datasets. Pass "
                              "--insecure if the network is trusted");
    }
  }
  auto server = std::make_unique<GrpcServer>(options, std::move(address));
  FL_RETURN_IF_ERROR(server->Listen(options.socket));
  if (!options.metrics.empty()) {
    FL_ASSIGN_OR_RETURN(ListenAddress metrics, ListenAddress::Parse(options.metrics));
    FL_RETURN_IF_ERROR(server->ServeMetrics(std::move(metrics)));
  }
  return server;
}

}  // namespace feedline
