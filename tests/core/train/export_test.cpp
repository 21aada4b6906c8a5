#include <algorithm>
#include <cmath>

#include "helpers/weights.hpp"
#include "ir/graph_json.hpp"
#include "language/generation_config.hpp"
#include "model/folder.hpp"
#include "text/tokenizer_settings.hpp"
#include "tiny_models.hpp"
#include "train/export/companions.hpp"
#include "train/export/stored_form.hpp"

namespace ck::test {
namespace {

Trainer trainer_of(const Model& model) {
  return {model.graph, *model.weights, select_backends("auto"), usual_options()};
}

Trainer trainer_of(const Model& model, const Lora& lora, uint64_t seed = 1) {
  TrainerOptions options = usual_options();
  options.backward.trained = lora.trained();
  return {lora.graph, *with_new_adapters(model.weights, lora, seed), select_backends("auto"), options};
}

double loss_of(const Model& model) { return trainer_of(model).evaluate(batches()[1]); }

ByName<Shape> shapes_in(const fs::path& path, std::string_view prefix = "") {
  ByName<Shape> shapes;
  const auto checkpoint = open_checkpoint(path);
  for (const auto& [name, tensor] : checkpoint->tensors()) {
    if (name.starts_with(prefix) && !name.ends_with(".attn.bias")) shapes[name] = tensor.shape;
  }
  return shapes;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(exporting)

BOOST_AUTO_TEST_CASE(a_trained_model_loads_again_with_its_names_shapes_and_loss) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("models"))) {
    BOOST_TEST_INFO_SCOPE(entry.path().filename());
    const Model model = tiny_model(entry.path().filename());
    Trainer trainer = trainer_of(model);
    train(trainer, 1, 0.01);
    const TempDir out;
    export_model(out.path() / "new", model, trainer.parameters());
    BOOST_TEST((shapes_in(out.path() / "new") == shapes_in(entry.path())));
    BOOST_TEST(loss_of(open_model(out.path() / "new")) == trainer.evaluate(batches()[1]));
    const Json config = Json::load(out.path() / "new" / files::config);
    BOOST_TEST(config.at("dtype").string() == "float32");
    BOOST_TEST(config.string_or("torch_dtype", "float32") == "float32");
  }
}

BOOST_AUTO_TEST_CASE(bf16_matrices_are_stored_as_bf16_and_vectors_are_not_rounded) {
  const Model model = tiny_model("llama", DType::bf16);
  const TempDir out;
  export_model(out.path(), model, trainer_of(model).parameters());
  BOOST_TEST(agree(read_arrays(out.path() / files::weights), read_arrays(model.folder / files::weights), 0));
  BOOST_TEST(Json::load(out.path() / files::config).at("dtype").string() == "float32");
  BOOST_TEST(open_checkpoint(out.path())->at("model.embed_tokens.weight").dtype_name == "BF16");
  BOOST_TEST(open_checkpoint(out.path())->at("model.norm.weight").dtype_name == "F32");
}

BOOST_AUTO_TEST_CASE(a_bare_config_brings_the_files_beside_it) {
  const TempDir home;
  const fs::path config = home.write("tiny.json", R"({"model_type": "gpt2", "n_embd": 600, "n_head": 3,
    "n_layer": 1, "n_inner": 7, "vocab_size": 501, "n_positions": 70, "resid_pdrop": 0.0, "own": {"a": [1e-5]}})");
  fs::create_symlink(home.write("blobs/1", "\xEF\xBB\xBF{}"), home.path() / files::tokenizer);
  home.write(files::chat_template, "{{ messages }}");
  const Model model = open_model(config, {.random_weights = 3});
  const fs::path out = home.path() / "out";
  // These matrices take several bands each.
  export_model(out, model, {});
  BOOST_TEST(loss_of(open_model(out)) == loss_of(model));
  BOOST_TEST(!fs::is_symlink(out / files::tokenizer));
  BOOST_TEST(fs::file_size(out / files::tokenizer) == 5U);
  BOOST_TEST(content_of(out / files::chat_template) == "{{ messages }}");
  BOOST_TEST(contains(content_of(out / files::config), "\"resid_pdrop\": 0.0"));
  BOOST_TEST(contains(content_of(out / files::config), "\"a\": [1e-05]"));
  BOOST_TEST(std::distance(fs::directory_iterator(out), {}) == 4);
}

BOOST_AUTO_TEST_CASE(an_edited_graph_is_written_in_place_of_the_config) {
  const TempDir home;
  Graph graph = tiny_model("gpt2").graph;
  for (const char* written : {files::config, "graph.json"}) {
    write_graph(graph, home.path() / "graph.json");
    const Model model = open_model(home.path() / "graph.json");
    Trainer trainer = trainer_of(model);
    train(trainer, 1, 0.01);
    const TempDir out;
    export_model(out.path(), model, trainer.parameters());
    BOOST_TEST(std::distance(fs::directory_iterator(out.path()), {}) == 2);
    BOOST_TEST(loss_of(open_model(out.path() / written)) == trainer.evaluate(batches()[1]));
    graph.config["layer_norm_eps"] = 0.5;
  }
}

BOOST_AUTO_TEST_CASE(the_gradients_of_a_gguf_model_have_its_layout) {
  const Model model = open_model(fixture("gguf/models/llama_v2/model.gguf"), {.dtype = DType::fp32});
  const Trainer trainer = trainer_of(model);
  for (const Parameter& parameter : trainer.parameters())
    std::ranges::copy(parameter.values, parameter.gradient.begin());
  const TempDir out;
  export_gradients(out.path() / "d", trainer.parameters());
  Model again = model;
  again.weights = open_checkpoint(out.path() / "d");
  const Trainer second = trainer_of(again);
  BOOST_TEST(std::ranges::equal(trainer.parameters(), second.parameters(), [](const auto& a, const auto& b) {
    return std::ranges::equal(a.values, b.values);
  }));
}

BOOST_AUTO_TEST_CASE(runs_and_transforms_are_undone_and_a_table_in_pieces_is_refused) {
  const auto counting = [](Source source, Shape shape, float start) {
    const auto read = [=](int64_t first, int64_t rows, float* out) {
      for (int64_t i = 0; i < rows; ++i) out[i] = start + static_cast<float>(first + i);
    };
    return WeightValues{std::move(source), std::move(shape), [=] { return FloatRows(read); }};
  };
  const TempDir dir;
  const fs::path file = dir.path() / "w.safetensors";
  const Source query{.tensor = "fused", .total_rows = 6, .run_rows = 2, .run_stride = 3};
  const Source gate{.tensor = "fused", .first_row = 2, .total_rows = 6, .run_rows = 1, .run_stride = 3};
  stream_tensors(file,
                 stored_form({counting(query, {4, 1}, 10), counting(gate, {2, 1}, 20),
                              counting({.tensor = "gain", .transform = Transform::plus_one}, {2}, 1.5F)},
                             DType::fp32));
  const auto stored = open_checkpoint(file);
  BOOST_TEST((read_all(*stored, {.name = "fused"}, {6}, 6) == std::vector<float>{10, 11, 20, 12, 13, 21}));
  BOOST_TEST((read_all(*stored, {.name = "gain"}, {2}, 2) == std::vector{0.5F, 1.5F}));
  BOOST_TEST(fails_with("'t{}' cannot be written: it is a table that is stored in pieces", [&] {
    stored_form({counting({.tensor = "t{}", .pieces = 2}, {2, 1}, 0)}, DType::fp32);
  }));
}

BOOST_AUTO_TEST_CASE(experts_are_written_as_they_were_stored) {
  // Fused, a tensor each, stacked, and transposed with alternating rows and with biases.
  for (const char* name : {"granitemoe", "mixtral", "qwen3_moe_stacked", "gpt_oss"}) {
    BOOST_TEST_INFO_SCOPE(name);
    const Model model = open_model(fixture("families") / name, {.dtype = DType::fp32});
    const TempDir out;
    export_model(out.path(), model, {});
    BOOST_TEST((shapes_in(out.path()) == shapes_in(model.folder)));
    BOOST_TEST(
        agree(read_arrays(out.path() / files::weights), read_arrays(model.folder / files::weights), 0));
  }
}

BOOST_AUTO_TEST_CASE(settings_in_a_config_outlive_a_new_end_token) {
  const TempDir dir;
  const fs::path config =
      dir.write("base/config.json", R"({"model_type": "gpt2", "top_h": 0.25, "max_time": 9,
    "encoder_repetition_penalty": 1.5, "remove_invalid_values": true, "num_beam_groups": 2})");
  fs::create_directory(dir.path() / "out");
  write_generation_config(open_model(config), dir.path() / "out", {7});
  const GenerationConfig kept = load_generation_config(dir.path() / "out");
  BOOST_TEST(kept.top_h == 0.25);
  BOOST_TEST(kept.max_time.value_or(0) == 9);
  BOOST_TEST(kept.rules.encoder_repetition_penalty == 1.5);
  BOOST_TEST(kept.rules.remove_invalid_values);
  BOOST_TEST(kept.unapplied == std::vector<std::string>{"num_beam_groups"});
  BOOST_TEST(!contains(content_of(dir.path() / "out" / files::generation_config), "model_type"));
}

BOOST_AUTO_TEST_CASE(a_tokenizer_keeps_the_class_that_the_model_type_gave_it) {
  for (const std::string type : {"gpt2", "qwen2", "qwen3_5", "gemma3_text"}) {
    BOOST_TEST_INFO_SCOPE(type);
    const TempDir base;
    const TempDir adapter;
    base.write("config.json", R"({"model_type": ")" + type + R"("})");
    base.write("tokenizer.json", "{}");
    copy_companions(base.path(), adapter.path());
    keep_tokenizer_class(base.path(), adapter.path());
    BOOST_TEST((TokenizerSettings::read(adapter.path()).kind == TokenizerSettings::read(base.path()).kind));
  }
}

BOOST_AUTO_TEST_CASE(an_fp8_model_is_written_as_plain_floats) {
  const TempDir dir;
  const Model model = open_model(fixture("families/ministral3_fp8"), {.dtype = DType::fp32});
  export_model(dir.path(), model, {});
  BOOST_TEST(!contains(content_of(dir.path() / files::config), "quantization_config"));
  const Model again = open_model(dir.path());
  for (const Buffer& weight : model.graph.buffers) {
    if (!weight.source) continue;
    const Shape shape = model.graph.shape_of(weight);
    BOOST_TEST((read_all(*again.weights, weight, shape, 9) == read_all(*model.weights, weight, shape, 9)),
               weight.name);
  }
}

BOOST_AUTO_TEST_CASE(a_part_of_a_tensor_is_not_written) {
  const Trainer trainer = trainer_of(tiny_model("gpt2"));
  std::vector<Parameter> some(trainer.parameters().begin(), trainer.parameters().end());
  std::erase_if(some, [](const Parameter& p) { return p.weight.name == "layers.1.k.weight"; });
  const TempDir out;
  BOOST_TEST(fails_with("'h.1.attn.c_attn.weight' cannot be written: the graph has only a part",
                        [&] { export_gradients(out.path() / "d", some); }));
  BOOST_TEST(fs::is_empty(out.path()));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(adapters)

BOOST_AUTO_TEST_CASE(new_adapters_change_nothing_and_follow_the_seed) {
  const Model model = tiny_model("mistral");
  const Lora lora = add_adapters(model.graph, {.rank = 16});
  Trainer trainer = trainer_of(model, lora);
  BOOST_TEST(std::abs(trainer.evaluate(batches()[1]) / loss_of(model) - 1) < 1e-6);
  BOOST_TEST(trainer.parameters().size() == 2U * 7 * 2);
  const Trainer same = trainer_of(model, lora);
  const Trainer other = trainer_of(model, lora, 2);
  for (size_t i = 0; const Parameter& parameter : trainer.parameters()) {
    const bool is_a = parameter.weight.source->tensor.ends_with("lora_A.weight");
    const auto [least, most] = std::ranges::minmax(parameter.values);
    const double bound = is_a ? 1 / std::sqrt(parameter.shape[1]) : 0;
    BOOST_TEST((-least <= bound && -least >= 0.95 * bound && most <= bound && most >= 0.95 * bound));
    BOOST_TEST(std::ranges::equal(parameter.values, same.parameters()[i].values));
    BOOST_TEST(std::ranges::equal(parameter.values, other.parameters()[i++].values) == !is_a);
  }
}

BOOST_AUTO_TEST_CASE(an_adapter_has_pefts_tensors_and_merges_to_the_same_loss) {
  for (const std::string name : {"gpt2", "llama"}) {
    BOOST_TEST_INFO_SCOPE(name);
    Model model = tiny_model(name);
    model.graph.checkpoint = "hf:org/name@abc";
    const Lora lora = add_adapters(model.graph, {.rank = 3, .alpha = 5});
    Trainer trainer = trainer_of(model, lora);
    train(trainer, 3, 0.03);
    const TempDir out;
    export_adapter(out.path(), model, lora, trainer.parameters());
    BOOST_TEST((shapes_in(out.path() / "adapter_model.safetensors") ==
                shapes_in(fixture("training") / (name + "-lora.safetensors"), "base_model.")));
    const Json config = Json::load(out.path() / "adapter_config.json");
    BOOST_TEST(config.at("base_model_name_or_path").string() == "org/name");
    BOOST_TEST(config.at("revision").string() == "abc");
    BOOST_TEST(config.at("lora_alpha").dump() == "5");
    BOOST_TEST(config.at("fan_in_fan_out").boolean() == (name == "gpt2"));
    BOOST_TEST(config.at("target_modules").items().size() == (name == "gpt2" ? 3U : 7U));

    export_merged_model(out.path() / "merged", model, lora, trainer.parameters());
    const double adapted = trainer.evaluate(batches()[1]);
    BOOST_TEST(std::abs(loss_of(open_model(out.path() / "merged")) / adapted - 1) < 1e-5);
    BOOST_TEST(adapted < 0.99 * loss_of(model));
  }
}

BOOST_AUTO_TEST_CASE(merging_into_bf16_weights_keeps_a_small_change) {
  const Model model = tiny_model("llama", DType::bf16);
  const Lora lora = add_adapters(model.graph, {.rank = 3});
  Trainer trainer = trainer_of(model, lora);
  train(trainer, 1, 1e-4);
  const TempDir out;
  export_merged_model(out.path(), model, lora, trainer.parameters());
  BOOST_TEST(Json::load(out.path() / files::config).at("dtype").string() == "float32");

  const Model wide = tiny_model("llama");
  Trainer unmerged = trainer_of(wide, add_adapters(wide.graph, lora.options));
  for (const Parameter& parameter : unmerged.parameters()) {
    const auto trained = std::ranges::find(trainer.parameters(), parameter.weight, &Parameter::weight);
    std::ranges::copy(trained->values, parameter.values.begin());
  }
  unmerged.values_changed();
  const double effect = unmerged.evaluate(batches()[1]) - loss_of(wide);
  BOOST_TEST(std::abs((loss_of(open_model(out.path())) - loss_of(wide)) / effect - 1) < 0.01);
}

BOOST_AUTO_TEST_CASE(bad_options_are_refused) {
  const Graph graph = tiny_model("gpt2").graph;
  const std::vector<std::pair<LoraOptions, const char*>> refusals{
      {{.rank = 0}, "rank of an adapter must be from 1 to 4096"},
      {{.rank = 4097}, "rank of an adapter"},
      {{.alpha = NAN}, "alpha of an adapter must be above 0"},
      {{.target_modules = {"c_attn", "proj"}}, "named 'proj'; there are c_attn, c_fc, c_proj"},
      {{.target_modules = {"lm_head"}}, "no linear module in the layers is named 'lm_head'"}};
  for (const auto& refusal : refusals) {
    BOOST_TEST(fails_with(refusal.second, [&] { add_adapters(graph, refusal.first); }));
  }
  BOOST_TEST(fails_with("has adapters already", [&] { add_adapters(add_adapters(graph, {}).graph, {}); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
