#include "cli/connect.h"

#include "core/spec/errors.h"
#include "server/catalog.h"

namespace feedline::cli {

absl::StatusOr<std::shared_ptr<Client>> Connect(const ClientFlags& flags) {
  if (!flags.server.empty()) return Client::Connect(flags.server);
  if (NamesData(flags.dataset)) return Client::StartPrivate(flags.dataset, {}, "/proc/self/exe");
  return Client::Connect(ServeFlags().listen);
}

JobSpec PlainJob(const ClientFlags& flags) {
  return {.dataset = {Printable(flags.dataset), Printable(flags.format)}};
}

}  // namespace feedline::cli
