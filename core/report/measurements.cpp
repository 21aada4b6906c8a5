#include "report/measurements.hpp"

#include <algorithm>
#include <utility>

#include "ir/structure.hpp"
#include "support/json.hpp"

namespace ck::report {
namespace {

// Far outside what any machine gives, and far inside what keeps every product and logarithm finite.
double read_amount(const Json& json, bool may_be_zero) {
  const double value = json.number();
  if (may_be_zero && value == 0) return 0;
  if (value < 1e-12 || value > 1e12) json.reject("expected a number from 1e-12 to 1e12");
  return value;
}

Machine read_machine(const Json& root) {
  return {std::string(root.at("cpu").string()), static_cast<int>(root.at("threads").integer(1, max_threads))};
}

Arithmetic read_arithmetic(const Json& row) {
  const auto name = std::ranges::find(arithmetic_names, row.string_or("arithmetic", "fp32"));
  if (name == arithmetic_names.end()) row.at("arithmetic").reject("expected fp32, bf16 or int8");
  return static_cast<Arithmetic>(name - arithmetic_names.begin());
}

Profile::Row read_row(const Json& json) {
  const double seconds = read_amount(json.at("seconds"), true);
  // What took no time has no rate.
  const auto total = [&](const char* rate) {
    return seconds == 0 ? 0 : read_amount(json.at(rate), true) * 1e9 * seconds;
  };
  return {.mode = std::string(json.at("mode").string()),
          .op = std::string(json.at("op").string()),
          .kernel = std::string(json.at("kernel").string()),
          .shape = std::string(json.string_or("weight_label", "")),
          .calls = json.at("calls").integer(1, INT64_MAX),
          .seconds = seconds,
          .flops = total("gflops"),
          .bytes = total("gb_s"),
          .arithmetic = read_arithmetic(json)};
}

}  // namespace

Measurements read_profile(const fs::path& file, const Graph& graph) {
  const Json root = Json::load(file);
  if (!root.find("profile")) root.reject("there is no \"profile\"", Remedy::measure_profile);
  const int64_t parameters = root.at("parameters").integer();
  if (std::cmp_not_equal(parameters, parameter_count(graph))) {
    root.reject(fmt::format("it is the profile of another model, with {} parameters where this one has {}",
                            parameters, parameter_count(graph)));
  }
  Measurements measurements{read_machine(root)};
  for (const Json& row : root.at("profile").items()) measurements.rows.push_back(read_row(row));
  if (measurements.rows.empty()) root.at("profile").reject("it is empty");
  return measurements;
}

MachineLimits read_limits(const fs::path& file) {
  const Json root = Json::load(file);
  if (!root.find("fma_gflops")) root.reject("there is no \"fma_gflops\"", Remedy::measure_limits);
  MachineLimits limits{read_machine(root)};
  for (const Limit& limit : all_limits) {
    if (&limit == &memory_limit || root.find(limit.key))
      limits.roof.*limit.rate = read_amount(root.at(limit.key), false);
  }
  return limits;
}

}  // namespace ck::report
