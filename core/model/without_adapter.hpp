#pragma once

#include "model/model.hpp"

namespace ck {

struct ModelAndAdapter {
  /// It has the adapter's tokenizer and generation settings, but none of its tensors.
  Model model;
  /// As a graph would name it. Both are empty if there is none, or if a graph file has its nodes already.
  std::string name;
  fs::path folder;
};

/// As open_model, but it is left to the caller to add the adapter.
ModelAndAdapter open_without_adapter(const std::string& name, const ModelOptions& options);

}  // namespace ck
