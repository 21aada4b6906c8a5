#pragma once

#include "host/ranks.hpp"
#include "text_models.hpp"

namespace ck::cli {

/// Counts the requests of a file, and so fails on one that cannot be read.
int64_t count_requests(const std::string& file);

/// Answers the `total` requests of the file. The ranks take them in turn, and the leader prints all results.
int run_requests(const TextModels& models, const TextOptions& options, int64_t total, Ranks& ranks,
                 Reporter& reporter);

}  // namespace ck::cli
