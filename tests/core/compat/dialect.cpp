#include "dialect.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "models/models.hpp"
#include "support/json.hpp"

namespace ck::test {

OwnedGraph::OwnedGraph(const CKModelConfig& model) : CKIRV2Graph{} {
  BOOST_REQUIRE(ck_ir_v2_build_decoder(&model, this) == 0);
}

CKIRV2Buffer& OwnedGraph::buffer(std::string_view name) const {
  for (CKIRV2Buffer& each : std::span(buffers, num_buffers)) {
    if (each.name == name) return each;
  }
  fail("there is no buffer '{}'", name);
}

json::value OwnedGraph::written() const {
  const TempDir dir;
  const fs::path file = dir.path() / "g.json";
  BOOST_REQUIRE(ck_ir_v2_serialize_json(this, file.c_str()) == 0);
  return load_json(file);
}

json::value OwnedGraph::written_backward() const {
  OwnedGraph backward;
  BOOST_REQUIRE(ck_ir_v2_build_decoder_backward(this, &backward) == 0);
  return backward.written();
}

CKModelConfig config_in(const fs::path& folder) {
  const Json config = Json::load(folder / "config.json");
  const auto size = [&](const char* key) { return static_cast<int>(config.at(key).integer()); };
  return {size("num_hidden_layers"),
          size("hidden_size"),
          size("intermediate_size"),
          size("num_attention_heads"),
          size("num_key_value_heads"),
          size("vocab_size"),
          size("max_position_embeddings"),
          static_cast<float>(config.at("rms_norm_eps").number()),
          static_cast<float>(config.find("rope_parameters").value_or(config).at("rope_theta").number())};
}

json::value load_json(const fs::path& file) { return json::parse(content_of(file)); }

fs::path save_json(const TempDir& dir, const json::value& value) {
  return dir.write("g.json", json::serialize(value));
}

json::value reordered(const json::value& value) {
  if (value.is_array()) {
    json::array items;
    for (const json::value& item : value.get_array()) items.push_back(reordered(item));
    return items;
  }
  if (!value.is_object()) return value;
  std::map<std::string, json::value, std::greater<>> members;
  for (const auto& member : value.get_object()) members[member.key()] = reordered(member.value());
  return json::object(members.begin(), members.end());
}

json::value edited(json::value graph, const Edit& edit) {
  const std::string pointer = edit.pointer;
  const std::string last = pointer.substr(pointer.rfind('/') + 1);
  json::value& parent = graph.at_pointer(pointer.substr(0, pointer.rfind('/')));
  if (edit.value == nullptr) {
    parent.as_array().erase(parent.as_array().begin() + std::stoi(last));
  } else {
    (parent.is_array() ? parent.at(std::stoi(last)) : parent.as_object()[last]) = json::parse(edit.value);
  }
  return graph;
}

std::vector<float> logits_of(Model model, std::span<const int32_t> tokens) {
  Engine engine(std::move(model.graph), model.weights, select_backends());
  Sequence sequence(engine, {.threads = 1});
  return all_logits(sequence, tokens);
}

}  // namespace ck::test
