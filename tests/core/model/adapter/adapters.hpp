// The adapters among the fixtures.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "helpers/testing.hpp"
#include "model/model.hpp"

namespace ck::test {

fs::path adapter_fixture(const std::string& name);
/// The MODEL that it goes over.
std::string base_of_fixture(const std::string& name);
Model open_adapted(const std::string& name, ModelOptions options = {});

std::vector<float> logits_of(Model model, std::span<const int32_t> tokens,
                             const std::string& backend = "auto");

/// A copy that names its base by a whole path.
struct AdapterCopy : TempDir {
  explicit AdapterCopy(const std::string& name);

  /// Puts the members of a JSON object into the config.
  void set(std::string_view members) const;
  void set_base(const std::string& name) const;
};

}  // namespace ck::test
