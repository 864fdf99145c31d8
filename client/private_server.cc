#include "client/private_server.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

constexpr int kChildSocket = 3;

absl::Status CantStart(const std::string& program, int error) {
  return Unavailable("can't start the private server ", Quoted(program), ": ",
                     std::generic_category().message(error));
}

// 0, or an errno value.
int Spawn(std::vector<std::string> arguments, int socket, pid_t& pid) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&files);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawn_file_actions_adddup2(&files, socket, kChildSocket);
  posix_spawn_file_actions_addclosefrom_np(&files, kChildSocket + 1);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  // Ctrl-C at the terminal is for the trainer, which may want to go on.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  return posix_spawnp(&pid, argv[0], &files, &attributes, argv.data(), environ);
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateServer>> PrivateServer::Start(const std::string& program,
                                                                    const std::string& path,
                                                                    int& socket) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    return NotFound("there is no file or folder ", Quoted(path));
  }
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0) {
    return CantStart(program, errno);
  }
  const int buffer_bytes = 4 << 20;
  setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes));
  pid_t pid = 0;
  const int error = Spawn({program, "serve-private", absl::StrCat("--socket=", kChildSocket),
                           absl::StrCat("--parent=", getpid()), "--", path},
                          ends[1], pid);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    return CantStart(program, error);
  }
  socket = ends[0];
  return std::unique_ptr<PrivateServer>(new PrivateServer(pid));
}

PrivateServer::~PrivateServer() {
  // If the host program has reaped it, the number may be another process's by now.
  if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGKILL);  // It holds nothing that needs saving.
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace feedline
