// A connection to a Feedline server. RemoteLoader, in remote_loader.h, streams batches through one.
//
// Calls block until they succeed, fail, are interrupted (kCancelled), or have made no progress for
// the timeout (kUnavailable). Thread-safe. gRPC doesn't survive fork: in a child of a process that
// has made a Client, every call fails, and nothing made before the fork may be destroyed.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/private_server.h"
#include "core/runtime/mutex.h"
#include "core/spec/pipeline.h"
#include "proto/feedline.pb.h"

namespace grpc {
class Channel;
class ClientContext;
class CompletionQueue;
template <typename Response>
class ClientAsyncResponseReader;
}  // namespace grpc

namespace feedline {

// How often a blocked call asks whether it is interrupted.
inline constexpr Duration kInterruptPeriod = std::chrono::milliseconds(50);

struct ClientOptions {
  Duration timeout = std::chrono::seconds(300);
  // Asked on the blocked thread, with no lock held. It may use the client and its loaders.
  std::function<bool()> interrupted;
};

class Client {
 public:
  // Whether a call waits for a server that can't be reached yet.
  enum class Wait : bool { kNo, kYes };

  // `address` is "HOST:PORT" or "unix:PATH". This doesn't block: the server may start later.
  static absl::StatusOr<std::shared_ptr<Client>> Connect(const std::string& address,
                                                         ClientOptions options = {});
  // Starts a server for this client alone; see PrivateServer. The dataset's name is
  // Printable(path).
  static absl::StatusOr<std::shared_ptr<Client>> StartPrivate(
      const std::string& path, ClientOptions options = {}, const std::string& program = "feedline");

  absl::StatusOr<std::vector<std::string>> ListDatasets(Wait wait = Wait::kYes) const;
  // Checks the pipeline, and gives the schema of its output. Waits for the dataset to be indexed.
  absl::StatusOr<DatasetInfo> Describe(const JobSpec& job, Wait wait = Wait::kYes) const;

  absl::StatusOr<v1::StatusResponse> Status(Wait wait = Wait::kYes) const;
  // Gives the number of streams that were open.
  absl::StatusOr<int64_t> DrainServer(Wait wait = Wait::kYes) const;

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  const ClientOptions& options() const { return options_; }
  // False for a private server, which never comes back.
  bool can_reconnect() const { return private_server_ == nullptr; }
  bool Interrupted() const { return options_.interrupted && options_.interrupted(); }

  // The error for a server that stayed silent, or out of reach because of `cause`.
  absl::Status Unreachable(absl::string_view cause) const;

  // An error in a process forked from one that has made a Client.
  static absl::Status CheckNotForked();

 private:
  Client(std::string name, ClientOptions options, std::shared_ptr<grpc::Channel> channel,
         std::unique_ptr<PrivateServer> private_server);

  template <typename Response, typename Stub, typename Request>
  using Method = std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> (Stub::*)(
      grpc::ClientContext*, const Request&, grpc::CompletionQueue*);

  template <typename Response, typename Stub, typename Request>
  absl::StatusOr<Response> Call(Method<Response, Stub, Request> method, const Request& request,
                                Wait wait) const;

  const std::string name_;
  const ClientOptions options_;
  const std::unique_ptr<PrivateServer> private_server_;
  const std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace feedline
