#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/speculation_options.hpp"
#include "generate/generator.hpp"
#include "http/server.hpp"
#include "service/guard.hpp"

namespace ck::serve {

/// A model or an adapter, and what clients call it.
struct NamedSource {
  std::string name;
  std::string source;
};

struct ServeOptions : cli::SpeculationOptions {
  std::vector<NamedSource> models;
  /// They are for the first model that generates text, as the draft is.
  std::vector<NamedSource> adapters;
  cli::ModelArguments weights;
  cli::ComputeOptions compute;
  int64_t parallel = default_parallel;
  std::optional<int64_t> context;
  int64_t cache_tokens = 0;
  std::optional<int64_t> snapshot_megabytes;
  RequestSettings defaults{.max_tokens = RequestSettings::rest_of_context};

  http::Address address;
  uint16_t port = 8080;
  Access access;
  http::Limits limits;
  int64_t queue = 256;
  bool logs_requests = false;
};

/// Nothing once it has answered --help or --version. Throws UsageError.
std::optional<ServeOptions> read_options(const cli::Arguments& arguments);

}  // namespace ck::serve
