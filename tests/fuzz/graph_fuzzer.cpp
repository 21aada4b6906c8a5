// The input is a graph file in either dialect. The checkpoint that it names is not opened.
#include "dialect/decoder.hpp"
#include "dialect/file.hpp"
#include "einsum/expression.hpp"
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "ir/graph_json.hpp"
#include "model/config.hpp"
#include "model/model.hpp"
#include "runtime/engine.hpp"

namespace ck::fuzz {
namespace {

Engine engine_for(Graph graph) {
  static const BackendSet backends = select_backends("scalar");
  return {std::move(graph), nullptr, backends};
}

}  // namespace

std::vector<std::string> sources() { return {"core/ir", "core/ops", "core/formats/dialect"}; }

std::vector<std::string> seeds() {
  std::vector<std::string> seeds;
  const fs::path file = empty_folder() / "graph.json";
  const auto keep_file = [&] { seeds.push_back(json::serialize(json_of(file))); };
  const auto add = [&](const Graph& graph, const MemoryPlan* memory = nullptr) {
    write_graph(graph, file, memory);
    keep_file();
  };
  for (const char* name : {"gpt2", "llama_yarn", "mistral", "qwen3"}) {
    Decoder decoder = read_config(Json::load(fixture("models") / name / "config.json"));
    decoder.layers.resize(1);
    add(build_graph(decoder));
  }
  const Graph decoder = load_graph(file);
  for (const Mode mode : {Mode::decode, Mode::backward}) {
    const Plan plan = engine_for(decoder).plan({{mode, {{names::tokens, 1}}}});
    add(plan.graph, &plan.memory);
  }
  add(einsum::build_graph(einsum::parse("ab,bc,cd->da", "a=3,b=4,c=5,d=6")));
  for (const dialect::Pass pass : {dialect::Pass::forward, dialect::Pass::backward}) {
    dialect::Document document{.config = {1, 32, 64, 4, 2, 50, 16, 1e-5F, 1e4F},
                               .buffers = dialect::decoder_buffers(),
                               .nodes = dialect::decoder_nodes(pass, 1)};
    dialect::settle(document);
    dialect::write_document(document, {}, file);
    keep_file();
  }
  return seeds;
}

void run(std::string_view input) {
  const fs::path file = write_file(empty_folder() / "graph.json", input);
  const Engine engine = engine_for(load_graph(file));
  const Mode mode = engine.graph().mode.value_or(input.size() % 4 == 0 ? Mode::backward : Mode::prefill);
  attempt([&] {
    const Plan plan = engine.plan({.lowering = {mode}, .threads = 3});
    write_graph(plan.graph, file, &plan.memory);
  });
}

}  // namespace ck::fuzz
