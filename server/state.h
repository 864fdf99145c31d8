// What a server's services and streams share.
#pragma once

#include <memory>
#include <vector>

#include "core/loader/resources.h"
#include "server/catalog.h"
#include "server/metrics.h"
#include "server/stream_registry.h"

namespace feedline {

struct ServerState {
  ServerState(const std::vector<Root>& roots, const Resources::Options& options)
      : resources(std::make_shared<Resources>(options)),
        catalog(roots, resources->threads),
        metrics(roots),
        streams(resources->batch_memory) {}

  const Deadline started = Clock::now();
  const std::shared_ptr<Resources> resources;
  Catalog catalog;
  Metrics metrics;
  StreamRegistry streams;
};

}  // namespace feedline
