#include "cktrain/training.hpp"

#include <algorithm>
#include <random>
#include <sstream>

#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

std::vector<float> all_values(const fs::path& file) {
  std::vector<float> values;
  for (const auto& [name, tensor] : read_tensors(file))
    std::ranges::copy(floats_of(tensor), std::back_inserter(values));
  return values;
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Training::Training() {
  std::mt19937 random(1);
  std::string text;
  for (int line = 0; line < 13; ++line) {
    std::vector<uint64_t> ids(2 + random() % 20);
    for (uint64_t& id : ids) id = random() % 101;
    text += fmt::format("{{\"input_ids\": [{}]}}\n", fmt::join(ids, ", "));
  }
  data = write("data.jsonl", text);
}

Words Training::command(const char* out, const Words& more) const {
  return Words{program("cktrain"), model, "--data", data, "--out", path() / out} + more;
}

double Training::distance(const fs::path& first, const fs::path& second) const {
  return relative_rms(all_values(path() / first), all_values(path() / second));
}

std::string Training::bytes(const fs::path& file) const { return content_of(path() / file); }

Words Training::metrics(const fs::path& out) const {
  std::istringstream text(bytes(out / "metrics.jsonl"));
  Words lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line.substr(0, line.find("\"seconds\"")));
  return lines;
}

bool Training::same_runs(const fs::path& first, const fs::path& second, const char* result) const {
  const auto count_files = [&](const fs::path& out) {
    return std::distance(fs::directory_iterator(path() / out), {});
  };
  return bytes(first / result) == bytes(second / result) && metrics(first) == metrics(second) &&
         bytes(first / "loss.svg") == bytes(second / "loss.svg") && count_files(first) == count_files(second);
}

}  // namespace ck::test
