// Which server a subcommand talks to.
#pragma once

#include <memory>

#include "cli/commands.h"
#include "client/client.h"

namespace feedline::cli {

// The server that the flags name. With none, it is a private one if the dataset is a path here,
// and otherwise the one at the default address.
absl::StatusOr<std::shared_ptr<Client>> Connect(const ClientFlags& flags);

// The flags' dataset, with no ops.
JobSpec PlainJob(const ClientFlags& flags);

}  // namespace feedline::cli
