// The subcommands of `feedline`. Results go to standard output, and all else to standard error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace feedline::cli {

struct ServeFlags {
  std::vector<std::string> paths;
  std::string listen = "127.0.0.1:50051";
  std::string metrics = "127.0.0.1:9464";
  int threads = 0;
  std::optional<int64_t> cache_size;
  double drain_timeout = 25;
  bool insecure = false;
  bool json = false;
  // Of a private server.
  int socket = -1;
  int parent = 0;
};

struct ClientFlags {
  std::string server;  // Empty: the default address, or a private server if `dataset` is a path.
  std::string dataset;
  std::string format;
  bool json = false;
};

struct BenchFlags {
  int64_t batch_size = 64;
  int epochs = 3;
  int size = 224;
};

absl::Status Serve(const ServeFlags& flags);
absl::Status ServePrivate(const ServeFlags& flags);
absl::Status List(const ClientFlags& flags);
absl::Status Describe(const ClientFlags& flags);
absl::Status Bench(const ClientFlags& flags, const BenchFlags& bench);
absl::Status Status(const ClientFlags& flags);
absl::Status Drain(const ClientFlags& flags);

}  // namespace feedline::cli
