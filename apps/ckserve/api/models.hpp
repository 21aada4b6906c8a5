// Which model a request gets.
#pragma once

#include <cstddef>

#include "http_api/handlers.hpp"

namespace ck::http_api {

enum class ModelTask { generate, embed, score };
ModelTask task_of(const ServedModel& model);
/// The most tokens that it takes.
int64_t length_of(const ServedModel& model);

/// The place of the one that the request names. Many clients must send some name, and send a default of their
/// own, so an unknown name gets the only model for the task. No name gets the only one that is no adapter.
size_t choose_model(const Call& call, ModelTask task);
/// For routes that any model can serve. Without a known name, those that generate come first.
size_t choose_any_model(const Call& call);

}  // namespace ck::http_api
