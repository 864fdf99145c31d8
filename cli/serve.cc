#include <poll.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/numbers.h"
#include "cli/commands.h"
#include "core/runtime/system_limits.h"
#include "core/spec/errors.h"
#include "server/server.h"

namespace feedline::cli {
namespace {

constexpr int kPollMilliseconds = 50;

// Must come before any thread starts, so that none of them takes the signals.
sigset_t BlockStopSignals() {
  signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// A read from dead storage can't be interrupted, and must not keep the process alive. Nor must a
// drain outlast a second Ctrl-C.
void ExitAtLatest(Deadline deadline) {
  std::thread([deadline] {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    const timespec period{.tv_nsec = kPollMilliseconds * 1'000'000};
    while (Clock::now() < deadline && sigtimedwait(&interrupt, nullptr, &period) < 0) {
    }
    _exit(0);
  }).detach();
}

// The trainers on this machine, by what torchrun, Slurm or Open MPI says.
int LocalRanks() {
  for (const char* name :
       {"LOCAL_WORLD_SIZE", "SLURM_NTASKS_PER_NODE", "OMPI_COMM_WORLD_LOCAL_SIZE"}) {
    const char* value = std::getenv(name);
    if (int ranks = 0; value != nullptr && absl::SimpleAtoi(value, &ranks) && ranks > 0) {
      return ranks;
    }
  }
  return 1;
}

}  // namespace

absl::Status Serve(const ServeFlags& flags) {
  const sigset_t signals = BlockStopSignals();
  ServerOptions options{.listen = flags.listen,
                        .metrics = flags.metrics == "off" ? "" : flags.metrics,
                        .insecure = flags.insecure,
                        .resources = {flags.threads, MemoryLimit(), flags.cache_size}};
  if (flags.listen.empty()) return InvalidPipeline("--listen needs an address");
  FL_ASSIGN_OR_RETURN(options.roots, ParseRoots(flags.paths));
  FL_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));

  for (const Root& root : options.roots) {
    spdlog::info("serving {} as {}", Quoted(root.path), Quoted(root.name));
  }
  spdlog::info("listening on {}", server->address());
  if (!options.metrics.empty())
    spdlog::info("metrics on http://{}/metrics", server->metrics_address());
  if (flags.json) {
    std::cout << nlohmann::json{{"listen", Printable(server->address())},
                                {"metrics", server->metrics_address()}}
              << '\n'
              << std::flush;
  }

  const timespec period{.tv_nsec = kPollMilliseconds * 1'000'000};
  while (!server->draining() && sigtimedwait(&signals, nullptr, &period) < 0) {
  }
  const Deadline deadline =
      Clock::now() + std::chrono::milliseconds(static_cast<int64_t>(flags.drain_timeout * 1000));
  ExitAtLatest(deadline + std::chrono::seconds(2));
  server->Stop(deadline);
  spdlog::info("drained");
  _exit(0);  // Nothing needs saving, and stopping the HTTP server alone can take two seconds.
}

absl::Status ServePrivate(const ServeFlags& flags) {
  // A scheduler that signals a whole job leaves the trainer time for a checkpoint, and for that it
  // may need another batch. The server ends with the trainer anyway.
  BlockStopSignals();
  spdlog::set_level(spdlog::level::err);  // The trainer gets each error itself.

  const int ranks = LocalRanks();
  const std::string& path = flags.paths.front();
  std::error_code error;
  const ServerOptions options{
      .roots = {{Printable(path), std::filesystem::absolute(path, error),
                 /*may_read_beside=*/true}},
      .listen = "",
      .metrics = "",
      .socket = flags.socket,
      .resources = {flags.threads > 0 ? flags.threads : (AvailableCpus() + ranks - 1) / ranks,
                    MemoryLimit() / 2 / ranks, flags.cache_size}};
  pollfd trainer{.fd = dup(flags.socket), .events = POLLRDHUP};
  FL_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));
  // The trainer's forked children may keep its socket open after it has gone.
  while (getppid() == flags.parent && poll(&trainer, 1, 4 * kPollMilliseconds) <= 0) {
  }
  _exit(0);
}

}  // namespace feedline::cli
