#include "train/run/lengthening.hpp"

#include <charconv>

#include "model/folder.hpp"
#include "train/export/export.hpp"

namespace ck {
namespace {

/// Empty if it is absent or no count, which the comparison of the settings then reports.
std::optional<int64_t> stated_count(const Identity& identity, std::string_view name) {
  for (const auto& [key, text] : identity) {
    int64_t count = -1;
    if (key == setting_key(name)) std::from_chars(text.data(), text.data() + text.size(), count);
    if (count >= 0) return count;
  }
  return std::nullopt;
}

}  // namespace

Schedule resumed_schedule(RunState& state, Schedule wanted, bool warmup_is_given) {
  const std::optional<int64_t> steps = stated_count(state.identity, "steps");
  const std::optional<int64_t> warmup = stated_count(state.identity, "warmup");
  if (!steps || !warmup || state.step > *steps) return wanted;
  const bool is_longer = wanted.steps > *steps;
  if ((is_longer || state.ramp) && !warmup_is_given) wanted.warmup = *warmup;
  wanted.ramp = state.ramp.value_or(Ramp());
  if (!is_longer) return wanted;

  Schedule earlier = wanted;
  earlier.steps = *steps;
  const double reached = earlier.rate(state.step);
  const bool must_rise = reached < wanted.curve(state.step);
  wanted.ramp = {state.step, must_rise ? Schedule::usual_warmup(wanted.steps - state.step) : 0,
                 static_cast<float>(reached)};
  state.ramp = wanted.ramp;
  std::erase_if(state.identity, [](const auto& entry) {
    return entry.first == setting_key("steps") || entry.first == setting_key("validate-every");
  });
  if (!state.has_parameters()) state.first_update = state.step;
  state.finished = false;
  return wanted;
}

void read_result(const fs::path& folder, bool is_adapter, std::span<const Parameter> parameters) {
  const Model result = is_adapter ? Model{.weights = open_checkpoint(folder / files::adapter_weights)}
                                  : open_model(exported_name(folder), {.task = Task::generate});
  const BufferIndex buffers(result.graph);
  for (const Parameter& parameter : parameters) {
    Buffer weight = is_adapter ? parameter.weight : buffers.at(parameter.weight.name);
    weight.dtype = DType::fp32;
    result.weights->check(weight, parameter.shape);
    const RowReader read = result.weights->open(weight, parameter.shape);
    read(0, parameter.shape[0], std::as_writable_bytes(parameter.values).data());
  }
}

}  // namespace ck
