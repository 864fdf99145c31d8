// The `feedline` command: its flags, and which subcommand they go to.

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <iostream>
#include <regex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "cli/commands.h"
#include "core/spec/errors.h"

namespace feedline::cli {
namespace {

// Rewrites a size such as "1.5GiB" in bytes, or says what is wrong. "G" and "GB" are powers of
// 1000, and "Gi" and "GiB" of 1024, as in Kubernetes. CLI11's own reader takes no fractions.
std::string ToBytes(std::string& text) {
  static const std::regex kSize(R"((\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i)?)?b?)", std::regex::icase);
  std::smatch parts;
  if (!std::regex_match(text, parts, kSize)) return Quoted(text) + " is not a size such as 8GiB";
  const size_t power = std::string(" kmgt").find(absl::AsciiStrToLower(parts.str(2)));
  const double bytes = std::stod(parts[1]) * std::pow(parts[3].matched ? 1024 : 1000, power);
  text = std::to_string(std::llround(std::min(bytes, 1e18)));
  return "";
}

void AddResourceFlags(CLI::App& app, ServeFlags& flags) {
  app.add_option("--threads", flags.threads, "Threads for CPU work (default: all that are allowed)")
      ->check(CLI::Range(1, 4096));
  app.add_option("--cache-size", flags.cache_size,
                 "Memory for decoded images, such as 8GiB; 0 turns the cache off (default: half of "
                 "the container's memory)")
      ->transform(CLI::Validator(ToBytes, "SIZE"))
      ->type_name("");
}

void AddServe(CLI::App& root, ServeFlags& flags, absl::Status& result) {
  CLI::App& app = *root.add_subcommand("serve", "Serve datasets until drained");
  app.add_option("paths", flags.paths, "[NAME=]PATH; NAME defaults to the path's last part")
      ->required();
  app.add_option("--listen", flags.listen, "HOST:PORT or unix:PATH; port 0 picks a free one")
      ->capture_default_str();
  app.add_option("--metrics", flags.metrics, "HOST:PORT for /metrics, /healthz and /readyz, or off")
      ->capture_default_str();
  AddResourceFlags(app, flags);
  const std::map<std::string, double> seconds = {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}};
  app.add_option("--drain-timeout", flags.drain_timeout, "How long a drain waits for trainers")
      ->transform(CLI::AsNumberWithUnit(seconds).description("TIME"))
      ->check(CLI::Range(0.0, 86400.0).description(""))
      ->type_name("")
      ->default_str("25s");
  app.add_flag("--insecure", flags.insecure,
               "Allow listening beyond loopback, with no access control");
  app.add_flag("--json", flags.json, "Print the addresses as JSON once the ports are open");
  app.callback([&] { result = Serve(flags); });

  CLI::App& hidden = *root.add_subcommand("serve-private")->group("");
  hidden.add_option("path", flags.paths)->required()->expected(1)->allow_extra_args(false);
  hidden.add_option("--socket", flags.socket)->required();
  hidden.add_option("--parent", flags.parent)->required();
  AddResourceFlags(hidden, flags);
  hidden.callback([&] { result = ServePrivate(flags); });
}

CLI::App& AddClientCommand(CLI::App& root, const char* name, const char* about,
                           ClientFlags& flags) {
  CLI::App& app = *root.add_subcommand(name, about);
  app.add_option("--server", flags.server, "The server's address (default: 127.0.0.1:50051)");
  app.add_flag("--json", flags.json, "Print JSON");
  return app;
}

CLI::App& AddDatasetCommand(CLI::App& root, const char* name, const char* about,
                            ClientFlags& flags) {
  CLI::App& app = AddClientCommand(root, name, about, flags);
  app.add_option("dataset", flags.dataset, "NAME[/sub/path]; with no server, a path works too")
      ->required();
  app.add_option("--format", flags.format, "The dataset's format (default: told from its files)");
  return app;
}

void AddClientCommands(CLI::App& root, ClientFlags& flags, BenchFlags& bench,
                       absl::Status& result) {
  AddClientCommand(root, "ls", "List a server's datasets", flags).callback([&] {
    result = List(flags);
  });
  AddDatasetCommand(root, "describe", "Show a dataset's size, fields and classes", flags)
      .callback([&] { result = Describe(flags); });

  CLI::App& app = AddDatasetCommand(
      root, "bench", "Time shuffled epochs; photos get a random resized crop and a flip", flags);
  app.add_option("--batch-size", bench.batch_size, "Samples in a batch")->capture_default_str();
  app.add_option("--epochs", bench.epochs, "Epochs to time")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--size", bench.size, "The side of a photo's crop")->capture_default_str();
  app.callback([&] { result = Bench(flags, bench); });

  AddClientCommand(root, "status", "Show a server's streams, and where its time goes", flags)
      .callback([&] { result = Status(flags); });
  AddClientCommand(root, "drain", "Make a server finish what it has begun, and exit", flags)
      .callback([&] { result = Drain(flags); });
}

// --drain-timeout is also FEEDLINE_DRAIN_TIMEOUT.
void AddVariables(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    if (option->get_lnames().empty() || option == app.get_help_ptr()) continue;
    const std::string name = absl::StrReplaceAll(option->get_lnames().front(), {{"-", "_"}});
    option->envname("FEEDLINE_" + absl::AsciiStrToUpper(name));
  }
}

int Main(int argc, char** argv) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("feedline"));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v");

  CLI::App root("Feedline reads, decodes, augments and batches datasets for trainers.", "feedline");
  root.set_version_flag("--version", "feedline " FEEDLINE_VERSION);
  root.require_subcommand(1);
  absl::Status result;
  ServeFlags serve;
  ClientFlags client;
  BenchFlags bench;
  AddServe(root, serve, result);
  AddClientCommands(root, client, bench, result);
  for (CLI::App* app : root.get_subcommands({})) AddVariables(*app);
  try {
    root.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return root.exit(error) == 0 ? 0 : 2;
  }
  if (result.ok()) return 0;
  std::cerr << "feedline: " << Printable(result.message()) << '\n';
  return 1;
}

}  // namespace
}  // namespace feedline::cli

int main(int argc, char** argv) { return feedline::cli::Main(argc, argv); }
