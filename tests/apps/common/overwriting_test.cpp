#include <fmt/format.h>

#include "cktrain/training.hpp"
#include "formats/safetensors.hpp"

namespace ck::test {

BOOST_FIXTURE_TEST_SUITE(overwriting, Training)

BOOST_AUTO_TEST_CASE(no_command_writes_over_what_it_reads) {
  fs::copy(model, path() / "model");
  model = path() / "model";
  const std::string weights = path() / "model/model.safetensors";
  const std::string config = path() / "model/config.json";
  const std::string graph = path() / "graph.json";
  const std::string inputs = write("inputs.safetensors", "never read");
  fs::create_symlink(weights, path() / "link");
  BOOST_REQUIRE(call({"ckgraph", "build", model, "-o", graph}).code == 0);
  // The last word of each is the output.
  const Words cases[] = {{"cktrain", model, "--data", data, "--gradients", weights},
                         {"cktrain", model, "--data", data, "--gradients", data},
                         {"ckgraph", "show", graph, "-o", graph},
                         {"ckgraph", "show", graph, "-o", weights},
                         {"ckgraph", "build", config, "-o", config},
                         {"ckgraph", "lower", graph, "--mode=decode", "-o", config},
                         {"ckrun", model, "--tokens=1,2", "--logits", path() / "link"},
                         {"ckrun", model, "--tokens=1,2", "--logits", write("model/tokenizer.json", "{}")},
                         {"ckrun", model, "--tokens=1,2", "--logits", write("model/merges.txt", "a b")},
                         {"ckrun", graph, "--inputs", inputs, "--outputs", inputs}};
  for (const Words& words : cases) {
    const std::string before = bytes(words.back());
    BOOST_TEST(exits_with(1, "would overwrite the input", words));
    BOOST_TEST((bytes(words.back()) == before));
  }
  fs::remove(path() / "model/tokenizer.json");
  BOOST_TEST(call({"ckgraph", "build", graph, "-o", graph}).code == 0);
  BOOST_TEST(call({"ckrun", model, "--tokens=1,2", "--logits", write("model/logits", "old")}).code == 0);
}

BOOST_AUTO_TEST_CASE(force_does_not_let_emit_replace_its_inputs) {
  const fs::path weights = write("out/weights.safetensors", bytes(fs::path(model) / "model.safetensors"));
  const std::string before = bytes(weights);
  BOOST_TEST(exits_with(1, "would overwrite the input",
                        {"ckgraph", "emit", model, "--weights", weights, "--backend=hlir", "--format=mlir",
                         "--force", "-o", path() / "out"}));
  BOOST_TEST((bytes(weights) == before));
  BOOST_TEST(std::distance(fs::directory_iterator(path() / "out"), {}) == 1);
}

BOOST_AUTO_TEST_CASE(a_shard_is_one_of_the_files_of_a_model) {
  write("model/config.json", bytes(fs::path(model) / "config.json"));
  const fs::path shard = write("model/shard", bytes(fs::path(model) / "model.safetensors"));
  Words entries;
  for (const auto& [name, tensor] : list_safetensors(shard))
    entries.push_back(fmt::format(R"("{}": "shard")", name));
  write("model/model.safetensors.index.json",
        fmt::format(R"({{"weight_map": {{{}}}}})", fmt::join(entries, ",")));
  BOOST_TEST(exits_with(1, "would overwrite the input",
                        {"ckrun", path() / "model", "--tokens=1", "--logits", shard}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
