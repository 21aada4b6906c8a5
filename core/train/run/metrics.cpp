#include "train/run/metrics.hpp"

#include <fstream>

namespace ck {

LossCurves read_losses(const fs::path& path, int64_t& bytes) {
  LossCurves curves;
  std::ifstream file(path);
  int64_t kept = 0;
  for (std::string line; kept < bytes && std::getline(file, line) && !file.eof();
       kept += std::ssize(line) + 1) {
    const Json entry = Json::parse(line, fmt::format("{}, at byte {}", path.string(), kept));
    const std::optional<Json> validation = entry.find("validation_loss");
    (validation ? curves.validation : curves.training)
        .push_back({entry.at("step").integer(0, int64_t{1} << 53),
                    static_cast<float>((validation ? *validation : entry.at("loss")).number())});
  }
  if (kept < bytes) warn("{}: lines that the run wrote are missing", path.string());
  bytes = kept;
  return curves;
}

Metrics::Metrics(const fs::path& path, int64_t bytes) : file_(path), curves_(read_losses(path, bytes)) {
  file_.truncate(bytes);
}

// Losses are rounded to fp32, which a resumed run reads back exactly.
void Metrics::add_step(int64_t step, int64_t epoch, double rate, const StepResult& result, double seconds) {
  curves_.training.push_back({step, static_cast<float>(result.loss)});
  append(fmt::format(R"({{"step": {}, "epoch": {}, "loss": {}, "learning_rate": {}, "gradient_norm": {}, )"
                     R"("tokens": {}, "labelled_tokens": {}, "seconds": {:.6f}}})"
                     "\n",
                     step, epoch, curves_.training.back().loss, static_cast<float>(rate),
                     static_cast<float>(result.gradient_norm), result.tokens, result.labelled_tokens,
                     seconds));
}

void Metrics::add_validation(int64_t step, double loss) {
  curves_.validation.push_back({step, static_cast<float>(loss)});
  append(fmt::format("{{\"step\": {}, \"validation_loss\": {}}}\n", step, curves_.validation.back().loss));
}

int64_t Metrics::sync() const {
  file_.sync();
  return file_.size();
}

void Metrics::append(std::string_view line) {
  const int64_t before = file_.size();
  try {
    file_.append(line);
  } catch (const Error&) {
    file_.truncate(before);  // A full disk must not leave half a line.
    throw;
  }
}

}  // namespace ck
