#include "adapters.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "model/folder.hpp"
#include "models/models.hpp"
#include "support/json.hpp"
#include "support/json_parser.hpp"

namespace ck::test {

fs::path adapter_fixture(const std::string& name) { return fixture("adapters") / name; }

std::string base_of_fixture(const std::string& name) {
  const Json config = Json::load(adapter_fixture(name) / files::adapter_config);
  return fixture(config.string_or("base_model_name_or_path", "adapters/" + name));
}

Model open_adapted(const std::string& name, ModelOptions options) {
  options.adapter = adapter_fixture(name);
  return open_model(base_of_fixture(name), options);
}

std::vector<float> logits_of(Model model, std::span<const int32_t> tokens, const std::string& backend) {
  Engine engine(std::move(model.graph), model.weights, select_backends(backend, backend != "auto"));
  Sequence sequence(engine, {.threads = 1});
  // The last token takes the plan for decoding.
  std::vector<float> logits = all_logits(sequence, tokens.first(tokens.size() - 1));
  const std::span<const float> last = sequence.step(tokens.last(1));
  logits.insert(logits.end(), last.begin(), last.end());
  return logits;
}

AdapterCopy::AdapterCopy(const std::string& name) {
  for (const char* file : {files::adapter_config, files::adapter_weights})
    write(file, content_of(adapter_fixture(name) / file));
  set_base(base_of_fixture(name));
}

void AdapterCopy::set(std::string_view members) const {
  boost::json::value config = parse_json(content_of(path() / files::adapter_config));
  const boost::json::value changes = parse_json(members);
  for (const auto& member : changes.as_object()) config.as_object()[member.key()] = member.value();
  write(files::adapter_config, boost::json::serialize(config));
}

void AdapterCopy::set_base(const std::string& name) const {
  set(boost::json::serialize(boost::json::object{{"base_model_name_or_path", name}}));
}

}  // namespace ck::test
