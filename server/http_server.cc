#include "server/http_server.h"

#include <civetweb.h>

#include "core/spec/errors.h"

namespace feedline {

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(ListenAddress address, Pages pages) {
  const std::string text = address.Text();
  if (address.port < 0) return InvalidPipeline("--metrics takes HOST:PORT, not ", Quoted(text));
  if (text.starts_with("[") && mg_check_feature(MG_FEATURES_IPV6) == 0) {
    return InvalidPipeline(
        "--metrics takes an IPv4 address, since CivetWeb was built without IPv6");
  }
  std::unique_ptr<HttpServer> server(new HttpServer(std::move(address), std::move(pages)));
  const char* options[] = {"listening_ports",    text.c_str(), "num_threads", "4",
                           "request_timeout_ms", "5000",       nullptr};
  const mg_callbacks callbacks{.begin_request = Handle};
  server->context_ = mg_start(&callbacks, server.get(), options);
  mg_server_port port{};
  if (server->context_ == nullptr || mg_get_server_ports(server->context_, 1, &port) != 1) {
    return Unavailable("can't serve metrics on ", Printable(text),
                       ". If the port is in use, choose another with --metrics");
  }
  server->address_.port = port.port;
  return server;
}

HttpServer::~HttpServer() {
  if (context_ != nullptr) mg_stop(context_);
}

int HttpServer::Handle(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  const Pages& pages = static_cast<HttpServer*>(request.user_data)->pages_;
  const auto page = pages.find(request.local_uri != nullptr ? request.local_uri : "");
  const Reply reply = page != pages.end() ? page->second() : Reply{404, "not found\n"};

  mg_response_header_start(connection, reply.code);
  mg_response_header_add(connection, "Content-Type", "text/plain; version=0.0.4; charset=utf-8",
                         -1);
  mg_response_header_add(connection, "Content-Length", absl::StrCat(reply.body.size()).c_str(), -1);
  mg_response_header_send(connection);
  if (absl::string_view(request.request_method) != "HEAD") {
    mg_write(connection, reply.body.data(), reply.body.size());
  }
  return reply.code;
}

}  // namespace feedline
