#include "model/model.hpp"

#include <algorithm>
#include <set>

#include "formats/safetensors.hpp"
#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"
#include "ir/structure.hpp"
#include "support/notices.hpp"

namespace ck::test {
namespace {

/// A fixture's copy, to be changed.
struct Copy : TempDir {
  explicit Copy(std::string_view model, std::string_view set = "models") {
    fs::copy(fixture(set) / model, path());
  }

  void edit_config(std::string_view from, std::string_view to) const {
    std::string text = content_of(path() / "config.json");
    write("config.json", text.replace(text.find(from), from.size(), to));
  }

  void edit_tensors(const std::function<void(ByName<Tensor>&)>& edit) const {
    ByName<Tensor> tensors = read_tensors(path() / "model.safetensors");
    edit(tensors);
    write_tensors(path() / "model.safetensors", tensors);
  }

  Model open() const { return open_model(path()); }
};

Buffer buffer(const Model& model, std::string_view name) { return BufferIndex(model.graph).at(name); }

/// Whether each activation is written once, and before it is read.
bool is_single_assignment(const Graph& graph) {
  const BufferIndex buffers(graph);
  std::set<std::string> written;
  for (const Node& node : graph.nodes) {
    for (const auto& [arg, name] : node.bindings) {
      const bool writes = arg == "out" || (node.op == "rope_table" && arg != "positions");
      if (writes && !written.insert(name).second) return false;
      if (!writes && buffers.at(name).role == Role::activation && !written.contains(name)) return false;
    }
  }
  return true;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(models)

BOOST_AUTO_TEST_CASE(every_fixture_gives_a_sound_graph_that_survives_a_file) {
  const TempDir dir;
  for (const fs::directory_entry& folder : fs::directory_iterator(fixture("models"))) {
    BOOST_TEST_INFO_SCOPE(folder.path());
    const Model model = open_model(folder.path());
    check_structure(model.graph);
    BOOST_TEST(is_single_assignment(model.graph));
    BOOST_TEST(model.graph.checkpoint == fs::canonical(folder));
    BOOST_TEST((open_model(folder.path() / "config.json").graph == model.graph));

    write_graph(model.graph, dir.path() / "graph.json");
    const Model again = open_model(dir.path() / "graph.json");
    BOOST_TEST((again.graph == model.graph && again.weights && again.folder == model.folder));
  }
}

BOOST_AUTO_TEST_CASE(dtypes_are_as_stored_unless_chosen) {
  const Copy copy("llama");
  copy.edit_config("bfloat16", "float32");
  const auto dtypes = [&](const ModelOptions& options) {
    const Model model = open_model(copy.path(), options);
    std::string names;
    for (const char* name : {"head.weight", "layers.1.up.weight", "final_norm.weight", "layers.0.k_cache"}) {
      names += std::string(name_of(buffer(model, name).dtype)) + " ";
    }
    return names;
  };
  BOOST_TEST(dtypes({}) == "bf16 bf16 fp32 fp16 ");
  BOOST_TEST(dtypes({.dtype = DType::fp32}) == "fp32 fp32 fp32 fp32 ");
  BOOST_TEST(dtypes({.random_weights = 1}) == "fp32 fp32 fp32 fp32 ");
  copy.edit_tensors(
      [](ByName<Tensor>& tensors) { tensors.at("model.embed_tokens.weight").dtype = DType::fp16; });
  BOOST_TEST(dtypes({}) == "fp16 bf16 fp32 fp16 ");
}

BOOST_AUTO_TEST_CASE(a_bare_config_takes_weights_from_elsewhere_in_either_name_style) {
  const TempDir dir;
  const fs::path config = dir.path() / "small.json";
  const fs::path weights = fs::canonical(fixture("models/gpt2/model.safetensors"));
  fs::copy(fixture("models/gpt2/config.json"), config);
  const Model bare = open_model(config);
  BOOST_TEST((!bare.weights && bare.graph.checkpoint.empty()));
  BOOST_TEST(buffer(bare, "embedding.weight").source->tensor == "transformer.wte.weight");
  BOOST_TEST((open_model(config, {.random_weights = 0}).weights != nullptr));

  write_graph(bare.graph, dir.path() / "graph.json");
  for (const fs::path& name : {config, dir.path() / "graph.json"}) {
    const Model model = open_model(name, {.weights = weights});
    BOOST_TEST(model.graph.checkpoint == weights);
    BOOST_TEST(
        (buffer(model, "layers.1.v.weight").source ==
         Source{.tensor = "h.1.attn.c_attn.weight", .transpose = true, .first_row = 54, .total_rows = 81}));
    BOOST_TEST((buffer(model, "layers.1.k.bias").source ==
                Source{.tensor = "h.1.attn.c_attn.bias", .first_row = 27, .total_rows = 81}));
  }
}

BOOST_AUTO_TEST_CASE(the_tokenizer_comes_with_other_weights_if_they_have_one) {
  const Copy original("llama");
  const Copy tuned("llama");
  write_graph(original.open().graph, original.path() / "graph.json");
  for (const Copy* expected : {&original, &tuned}) {
    expected->write("tokenizer.json", "{}");
    for (const fs::path& name : {original.path(), original.path() / "graph.json"}) {
      BOOST_TEST(open_model(name, {.weights = tuned.path()}).folder == fs::canonical(expected->path()));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_classifier_around_a_multimodal_model_does_not_open_as_a_generator) {
  const Copy copy("gemma3", "families");
  copy.edit_tensors([](ByName<Tensor>& tensors) { tensors["score.weight"] = tensors.begin()->second; });
  BOOST_TEST(fails_with("'score.weight' unused", [&] { copy.open(); }));
}

BOOST_AUTO_TEST_CASE(a_stored_head_is_tied_only_if_it_equals_the_embedding) {
  const Copy copy("qwen3");
  const std::string embedding = "model.embed_tokens.weight";
  copy.edit_tensors([&](ByName<Tensor>& tensors) { tensors["lm_head.weight"] = tensors.at(embedding); });
  BOOST_TEST(buffer(copy.open(), "head.weight").alias_of == "embedding.weight");

  copy.edit_tensors(
      [](ByName<Tensor>& tensors) { tensors.at("lm_head.weight").bytes.back() ^= std::byte{1}; });
  static std::string notices;
  set_notice_handlers({.on_notice = [](const std::string& line, Remedy /*remedy*/) { notices += line; }});
  const Model untied = copy.open();
  set_notice_handlers({});
  BOOST_TEST((contains(notices, "warning: ") && contains(notices, "lm_head.weight")), notices);
  BOOST_TEST((buffer(untied, "head.weight").source == Source{"lm_head.weight"}));
  BOOST_TEST(!std::get<bool>(untied.graph.meta.at("tie_word_embeddings")));

  copy.edit_tensors([&](ByName<Tensor>& tensors) { tensors.erase(embedding); });
  BOOST_TEST((buffer(copy.open(), "embedding.weight").source == Source{"lm_head.weight"}));
}

BOOST_AUTO_TEST_CASE(the_config_and_the_checkpoint_must_agree) {
  const std::vector<std::array<std::string_view, 4>> cases{
      {"llama", R"(embeddings": true)", R"(embeddings": false)", "tensor 'lm_head.weight' is missing"},
      {"llama", R"(layers": 2)", R"(layers": 3)", "'model.layers.2.input_layernorm.weight' is missing"},
      {"llama", R"(layers": 2)", R"(layers": 1)",
       "'model.layers.1.input_layernorm.weight' and 8 more unused"},
      {"llama", R"(size": 43)", R"(size": 44)", "has shape [43, 36], but the model needs [44, 36]"},
      {"llama_sharded", R"(mlp_bias": true)", R"(mlp_bias": false)", "down_proj.bias' and 5 more unused"},
      {"qwen3", R"("qwen3")", R"("llama")", "k_norm.weight' and 3 more unused"},
  };
  for (const auto& [model, from, to, cause] : cases) {
    const Copy copy(model);
    copy.edit_config(from, to);
    BOOST_TEST(fails_with(cause, [&] { copy.open(); }));
  }
  const Copy old("llama");
  old.edit_tensors([](ByName<Tensor>& tensors) {
    tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = tensors.at("model.norm.weight");
  });
  BOOST_TEST((old.open().weights != nullptr));
}

BOOST_AUTO_TEST_CASE(near_misses_name_their_cause) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"pytorch_model.bin", "pytorch_model.bin is a PyTorch pickle"},
      {"tiny.Q4_0.gguf", "name it, and not its folder"},
      {"model-00001-of-00002.safetensors", "model.safetensors.index.json is missing"},
      {"adapter_model.safetensors", "is an adapter"},
      {"consolidated.safetensors", "give it as the weights"},
      {"model.onnx", "is in a format that is not read"},
      {"model.safetensors.crdownload", "is an unfinished download"},
      {"model.safetensors", "Git LFS pointer"},
  };
  for (const auto& [file, cause] : cases) {
    const TempDir dir;
    fs::copy(fixture("models/llama/config.json"), dir.path());
    dir.write(file, "version https://git-lfs.github.com/spec/v1\n");
    BOOST_TEST(fails_with(cause, [&] { open_model(dir.path()); }));
    BOOST_TEST((open_model(dir.path(), {.random_weights = 1}).weights != nullptr));
  }
  const TempDir dir;
  BOOST_TEST(fails_with("there is no config.json", [&] { open_model(dir.path()); }));
  BOOST_TEST(fails_with("a model on the hub is named hf:", [&] { open_model(dir.path() / "org/name"); }));
  BOOST_TEST(fails_with("past the end of the file", [&] { open_model(dir.write("m.gguf", "GGUF")); }));
  BOOST_TEST(fails_with("name the folder", [&] { open_model(fixture("models/llama/model.safetensors")); }));
  BOOST_TEST(fails_with("neither", [&] { open_model(dir.write("other.json", "{}")); }));
  BOOST_TEST(fails_with("together", [&] { open_model(dir.path(), {.weights = "w", .random_weights = 1}); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
