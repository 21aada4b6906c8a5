#include "train/run/checkpoint.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "support/json.hpp"

namespace ck {
namespace {

constexpr std::string_view signature = "cktrain checkpoint ";
constexpr int64_t max_header_bytes = 1 << 20;

[[noreturn]] void fail_damaged(const fs::path& path, std::string_view cause) {
  fail("{}: the checkpoint is damaged: {}", path.string(), cause);
}

struct Header {
  int64_t format;
  /// As JSON.
  std::string state;

  std::string text() const {
    return fmt::format("{}{}\n{}\n{}\n", signature, format, state, Digest().add(state).hex());
  }
};

Header read_header(const InputFile& file) {
  std::string start(std::min(file.size(), max_header_bytes), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  const size_t first_end = start.find('\n');
  if (!start.starts_with(signature) || first_end == std::string::npos) {
    fail_damaged(file.path(), "it does not start as one");
  }
  const std::string stated = start.substr(signature.size(), first_end - signature.size());
  Header header{stated == "1" ? 1 : RunState::current_format,
                start.substr(first_end + 1, start.find('\n', first_end + 1) - first_end - 1)};
  if (stated != std::to_string(header.format) &&
      stated.find_first_not_of("0123456789") == std::string::npos) {
    fail("{}: the checkpoint has format {}, and this release reads formats up to {}", file.path().string(),
         stated, RunState::current_format);
  }
  if (!start.starts_with(header.text())) fail_damaged(file.path(), "its header fails the checksum");
  return header;
}

/// By name, so that the file does not depend on how a Trainer lays them out.
std::vector<std::span<float>> arrays_of(std::span<const Parameter> parameters) {
  ByName<const Parameter*> sorted;
  for (const Parameter& parameter : parameters) sorted[parameter.weight.name] = &parameter;
  std::vector<std::span<float>> arrays;
  for (const auto& [name, parameter] : sorted) {
    arrays.insert(arrays.end(), {parameter->values, parameter->mean, parameter->variance});
  }
  return arrays;
}

}  // namespace

std::string RunState::to_json() const {
  boost::json::object settings;
  for (const auto& [name, value] : identity) settings[name] = value;
  boost::json::value lengthened;
  if (ramp) lengthened = {{"first", ramp->first}, {"steps", ramp->steps}, {"from", ramp->from}};
  return boost::json::serialize(boost::json::object{{"step", step},
                                                    {"validated", validated},
                                                    {"finished", finished},
                                                    {"metrics_bytes", metrics_bytes},
                                                    {"batch_tokens", batch_tokens},
                                                    {"started", started},
                                                    {"data_rules", data_rules},
                                                    {"format", format},
                                                    {"first_format", first_format},
                                                    {"first_update", first_update},
                                                    {"ramp", std::move(lengthened)},
                                                    {"settings", std::move(settings)}});
}

RunState RunState::from_json(std::string_view text, std::string origin) {
  const Json root = Json::parse(text, std::move(origin));
  const auto count = [&](const char* key) { return root.at(key).integer(0, int64_t{1} << 53); };
  RunState state{.step = count("step"),
                 .validated = root.at("validated").boolean(),
                 .finished = root.at("finished").boolean(),
                 .metrics_bytes = count("metrics_bytes"),
                 .batch_tokens = count("batch_tokens"),
                 .started = count("started"),
                 .data_rules = root.integer_or("data_rules", 1),
                 .format = root.integer_or("format", 1),
                 .first_format = root.integer_or("first_format", 1)};
  if (const auto first = root.find("first_update")) state.first_update = first->integer(0, state.step);
  if (const auto ramp = root.find("ramp")) {
    const double from = ramp->at("from").number();
    const bool is_rate = from >= 0 && from <= std::numeric_limits<float>::max();
    if (!is_rate) ramp->reject("this is no learning rate");
    state.ramp = {ramp->at("first").integer(0, state.step), ramp->at("steps").integer(0, int64_t{1} << 53),
                  static_cast<float>(from)};
  }
  for (const auto& [name, value] : root.at("settings").members())
    state.identity.emplace_back(name, value.string());
  return state;
}

void write_checkpoint(const fs::path& path, RunState state, std::span<const Parameter> parameters) {
  state.format = RunState::current_format;
  OutputFile file(path);
  file.write(Header{state.format, state.to_json()}.text());
  if (state.has_parameters()) {
    Digest digest;
    for (const std::span<float> array : arrays_of(parameters)) {
      digest.add(array);
      file.write(std::as_bytes(array));
    }
    file.write(digest.hex());
  }
  file.commit();
}

int64_t checkpoint_bytes(int64_t trained_weights) { return 3 * trained_weights * int64_t{sizeof(float)}; }

RunState read_run_state(const fs::path& path) {
  return RunState::from_json(read_header(InputFile(path)).state, path.string());
}

void read_parameters(const fs::path& path, std::span<const Parameter> parameters) {
  const InputFile file(path);
  const std::vector<std::span<float>> arrays = arrays_of(parameters);
  int64_t offset = std::ssize(read_header(file).text());
  std::string checksum(Digest::digits, '\0');
  int64_t size = offset + std::ssize(checksum);
  for (const std::span<float> array : arrays) size += std::ssize(std::as_bytes(array));
  if (file.size() != size) fail_damaged(path, fmt::format("it has {} bytes, and not {}", file.size(), size));

  Digest digest;
  for (const std::span<float> array : arrays) {
    file.read(offset, std::as_writable_bytes(array));
    offset += std::ssize(std::as_bytes(array));
    digest.add(array);
  }
  file.read(offset, std::as_writable_bytes(std::span(checksum)));
  if (checksum != digest.hex()) fail_damaged(path, "its parameters fail the checksum");
}

}  // namespace ck
