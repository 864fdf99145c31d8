// The Admin service of feedline.proto.
#pragma once

#include <functional>

#include "proto/feedline.grpc.pb.h"
#include "server/state.h"

namespace feedline {

class AdminService : public v1::Admin::CallbackService {
 public:
  // Unless `open`, every call is refused. `drain` must not block.
  AdminService(ServerState& state, bool open, std::function<void()> drain)
      : state_(state), open_(open), drain_(std::move(drain)) {}

 private:
  using Context = grpc::CallbackServerContext;
  using Reactor = grpc::ServerUnaryReactor;

  Reactor* Status(Context* context, const v1::StatusRequest* request,
                  v1::StatusResponse* response) override;
  Reactor* Drain(Context* context, const v1::DrainServerRequest* request,
                 v1::DrainServerResponse* response) override;

  Reactor* IfAllowed(Context* context, absl::FunctionRef<void()> answer);

  ServerState& state_;
  const bool open_;
  const std::function<void()> drain_;
};

}  // namespace feedline
