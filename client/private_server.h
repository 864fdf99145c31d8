// A server process that belongs to one client.
//
// The two talk over a pair of Unix sockets with no name, so nobody else can connect and no file is
// left behind. The server ends when this object goes or this process ends, however it ends.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace feedline {

class PrivateServer {
 public:
  // Runs `program`, the feedline command, to serve `path` under the name Printable(path). The
  // caller owns the `socket` that it gets.
  static absl::StatusOr<std::unique_ptr<PrivateServer>> Start(const std::string& program,
                                                              const std::string& path, int& socket);
  ~PrivateServer();

 private:
  explicit PrivateServer(pid_t pid) : pid_(pid) {}

  const pid_t pid_;
};

}  // namespace feedline
