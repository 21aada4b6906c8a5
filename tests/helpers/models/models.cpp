#include "models/models.hpp"

#include "host/cpu.hpp"

namespace ck::test {

std::vector<std::string> usable_backends() {
  std::vector<std::string> names;
  for (const BackendFile& file : discover_backends(detect_host())) {
    if (!file.problem.empty()) continue;
    const auto is_norm = [](const ck_kernel& kernel) { return std::string_view(kernel.op) == "rmsnorm"; };
    if (std::ranges::any_of(file.backend->kernels, is_norm)) names.push_back(file.backend->name);
  }
  if (names.empty()) fail("no backend was found");
  return names;
}

std::unique_ptr<Engine> engine_for(Model model, const std::string& backend) {
  return std::make_unique<Engine>(std::move(model.graph), model.weights, select_backends(backend, true));
}

std::vector<float> all_logits(Sequence& sequence, std::span<const int32_t> tokens) {
  std::vector<float> logits;
  sequence.feed(tokens, Logits::all, [&](int64_t /*done*/, std::span<const float> rows) {
    logits.insert(logits.end(), rows.begin(), rows.end());
    return true;
  });
  return logits;
}

}  // namespace ck::test
