// What an encoder's files may say, and what is refused.
#include <tuple>

#include "fixtures.hpp"
#include "helpers/gguf_bytes.hpp"
#include "ir/graph_json.hpp"
#include "model/config.hpp"
#include "model/encoder_settings.hpp"
#include "model/gguf/architecture.hpp"
#include "model/matching.hpp"
#include "model/purpose.hpp"
#include "ops/precision.hpp"
#include "support/notices.hpp"
#include "support/utf8.hpp"

namespace ck::test {
namespace {

/// A fixture's copy, to be edited.
struct EncoderCopy {
  explicit EncoderCopy(const std::string& name) {
    fs::copy(fixture("encoders") / name, folder.path(), fs::copy_options::recursive);
  }

  const EncoderCopy& replace(const char* file, std::string_view from, std::string_view to) const {
    const std::string text = content_of(folder.path() / file);
    BOOST_TEST_REQUIRE(contains(text, from));
    folder.write(file, utf8::replace_all(text, from, to));
    return *this;
  }
  /// Puts members at the end of a file's object, where they overrule earlier ones.
  const EncoderCopy& add(const char* file, std::string_view members) const {
    const std::string text = content_of(folder.path() / file);
    folder.write(file, fmt::format("{}, {}}}", text.substr(0, text.rfind('}')), members));
    return *this;
  }
  Model open(Task task = Task::stated) const { return open_model(folder.path(), {.task = task}); }
  EncoderSettings settings() const { return EncoderSettings::of(open().graph); }

  TempDir folder;
};

bool has_output(const Graph& graph, const char* name) { return BufferIndex(graph).find(name) != nullptr; }

}  // namespace

BOOST_AUTO_TEST_SUITE(files_of_encoders)

BOOST_AUTO_TEST_CASE(the_greatest_length_is_that_of_sentence_transformers) {
  for_each_encoder([](const EncoderReference& reference) {
    BOOST_TEST(EncoderSettings::of(open_model(reference.folder).graph).max_length ==
               Json::load(reference.folder / "expected.json").at("max_length").integer());
  });
}

BOOST_AUTO_TEST_CASE(no_setting_takes_a_text_past_the_positions_that_the_model_has) {
  BOOST_TEST(EncoderCopy("bert").replace("sentence_bert_config.json", "48", "999").settings().max_length ==
             64);
  const EncoderCopy scaled("nomic_bert");
  scaled.replace("config.json", R"("rope_type": "default")", R"("rope_type": "dynamic", "factor": 2)");
  BOOST_TEST(scaled.settings().max_length == 64);
  BOOST_TEST(scaled.settings().max_positions == 64);
}

BOOST_AUTO_TEST_CASE(labels_and_the_activation_of_scores_come_from_the_config) {
  using Labels = std::vector<std::string>;
  using enum EncoderSettings::Activation;
  const EncoderSettings three = EncoderCopy("bert_classifier").settings();
  BOOST_TEST((three.labels == Labels{"negative", "neutral", "positive"} && three.activation == none));
  BOOST_TEST((EncoderCopy("nomic_bert_classifier").settings().labels == Labels{"LABEL_0", "LABEL_1"}));
  const auto with = [](std::string_view members) {
    return EncoderCopy("bert_reranker").add("config.json", members).settings().activation;
  };
  BOOST_TEST((with(R"("sbert_ce_default_activation_function": null)") == sigmoid));
  BOOST_TEST((with(R"("sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity")") == none));
  BOOST_TEST((with(R"("sentence_transformers": {"activation_fn": "torch.nn.Softmax"})") == softmax));

  std::vector<float> logits{1000, 1000 + std::log(3.0F)};
  EncoderSettings{.activation = softmax}.activate(logits);
  BOOST_TEST(largest_difference(logits, std::vector{0.25F, 0.75F}) < encoder_tolerance);
}

BOOST_AUTO_TEST_CASE(other_spellings_give_the_same_model) {
  const auto same = [](const char* name, const EncoderCopy& copy) {
    return EncoderReference(name).error_of(open_model(copy.folder.path(), {.dtype = DType::fp32})) <
           encoder_tolerance;
  };
  BOOST_TEST(
      same("roberta", EncoderCopy("roberta").replace("config.json", R"("roberta")", R"("camembert")")));
  BOOST_TEST(same("bert", EncoderCopy("bert").add("config.json", R"("is_causal": false)")));
  BOOST_TEST(same("bert", EncoderCopy("bert").replace("modules.json", "1_Pooling", "./1_Pooling/")));
  const EncoderCopy first_keys("nomic_bert");
  for (const char* key : {"hidden_size", "num_attention_heads", "num_hidden_layers", "intermediate_size",
                          "head_dim", "rope_parameters"})
    first_keys.replace("config.json", fmt::format("\"{}\"", key), fmt::format("\"unread_{}\"", key));
  BOOST_TEST(same("nomic_bert", first_keys));
}

BOOST_AUTO_TEST_CASE(a_causal_model_serves_as_its_files_say_or_as_it_is_asked_to) {
  const EncoderCopy embedder("qwen3_embedder");
  BOOST_TEST(has_output(embedder.open(Task::score).graph, names::embeddings));
  BOOST_TEST(has_output(embedder.open(Task::generate).graph, names::logits));
  BOOST_TEST(has_output(open_model(fixture("encoders/qwen3-reranker"), {.task = Task::generate}).graph,
                        names::logits));

  // Without its name, nothing tells it from a chat model.
  const EncoderCopy reranker("qwen3-reranker");
  const EncoderReference verdicts("qwen3-reranker");
  BOOST_TEST(!is_encoder(reranker.open().graph));
  BOOST_TEST(verdicts.error_of(open_model(reranker.folder.path(),
                                          {.dtype = DType::fp32, .task = Task::score})) < encoder_tolerance);

  const EncoderCopy plain("qwen3_chat_embedder");
  plain.replace("config.json", "Qwen3Model", "Qwen3ForCausalLM");
  for (const char* name : {"modules.json", "1_Pooling"}) fs::remove_all(plain.folder.path() / name);
  BOOST_TEST(EncoderReference("qwen3_chat_embedder")
                 .error_of(open_model(plain.folder.path(), {.dtype = DType::fp32, .task = Task::embed})) <
             encoder_tolerance);
  BOOST_TEST(
      fails_with("can only generate", [] { open_model(fixture("models/llama"), {.task = Task::embed}); }));
}

BOOST_AUTO_TEST_CASE(a_model_that_generates_does_not_read_the_modules_beside_it) {
  for (const char* name : {"qwen3_embedder", "../models/llama"}) {
    const EncoderCopy copy(name);
    const fs::path graph = copy.folder.path() / "graph.json";
    fs::create_directory(copy.folder.path() / "2_Dense");
    copy.folder.write("2_Dense/pytorch_model.bin", "");
    for (const char* modules :
         {R"([{"path": "2_Dense", "type": "sentence_transformers.models.Dense"}])", "[]"}) {
      copy.folder.write("modules.json", modules);
      write_graph(copy.open(Task::generate).graph, graph);
      BOOST_TEST(has_output(open_model(graph).graph, names::logits));
    }
  }
}

BOOST_AUTO_TEST_CASE(only_a_classifier_of_the_last_token_takes_its_padding_id_for_no_text) {
  BOOST_TEST(
      EncoderCopy("qwen3_classifier").add("config.json", R"("pad_token_id": 7)").settings().unpooled_token ==
      7);
  BOOST_TEST(EncoderCopy("qwen3_classifier")
                 .add("config.json", R"("pad_token_id": null)")
                 .settings()
                 .unpooled_token == -1);
  for (const char* name : {"qwen3_embedder", "qwen3_logit_score", "bert_classifier"})
    BOOST_TEST(EncoderCopy(name).settings().unpooled_token == -1, name);
}

BOOST_AUTO_TEST_CASE(a_reranker_without_a_score_head_is_scored_by_the_logits_of_yes_and_no) {
  const EncoderReference reference("qwen3-reranker");
  gguf::File file = gguf::File::read(reference.folder / "model.gguf");
  file.tensors.erase("cls.output.weight");
  const auto error = [&](Task task) {
    const auto checkpoint = gguf::checkpoint_of(file);
    Model model{build_graph(gguf::read_decoder(file, task), *checkpoint), checkpoint};
    set_weight_dtype(model.graph, DType::fp32);
    return reference.error_of(model);
  };
  BOOST_TEST(error(Task::stated) < encoder_tolerance);
  file.metadata.entries.erase("qwen3.pooling_type");
  BOOST_TEST(!gguf::read_decoder(file).readout);
  BOOST_TEST(error(Task::score) < encoder_tolerance);
  file.metadata.entries.at("general.name").bytes = gguf_bytes::text_of("Qwen3 Reranker 0.6B");
  BOOST_TEST(error(Task::stated) < encoder_tolerance);
}

BOOST_AUTO_TEST_CASE(only_a_models_own_name_makes_it_a_reranker) {
  for (const char* name : {"hf:Qwen/Qwen3-Reranker-0.6B@0123", "/snapshots/qwen3_reranker",
                           "/hub/models--Qwen--Qwen3-Reranker-4B/snapshots/0123"})
    BOOST_TEST((settle_task(Task::stated, name) == Task::score), name);
  for (const char* name : {"hf:Qwen/Qwen3-0.6B", "/qwen3-reranker/snapshots/chat"})
    BOOST_TEST((settle_task(Task::stated, name) == Task::stated), name);
}

BOOST_AUTO_TEST_CASE(a_gguf_file_whose_settings_do_not_fit_is_refused) {
  using gguf::ValueType;
  using namespace gguf_bytes;
  const std::vector<std::pair<gguf::Entry, const char*>> cases{
      {{"modern-bert.attention.head_count", ValueType::boolean, false, bytes_of(false)}, "head_count"},
      {{"modern-bert.attention.causal", ValueType::boolean, false, bytes_of(true)}, "causal attention"},
      {{"modern-bert.pooling_type", ValueType::u32, false, bytes_of(5U)}, "pooling_type"},
      {{"modern-bert.classifier.activation", ValueType::string, false, text_of("mish")}, "activation"},
      {{"modern-bert.classifier.output_labels", ValueType::string, true, text_of("a")}, "1 labels for 3"},
  };
  for (const auto& [entry, cause] : cases) {
    gguf::File file = gguf::File::read(fixture("encoders/modernbert_classifier/model.gguf"));
    file.metadata.entries[entry.key] = entry;
    BOOST_TEST(fails_with(cause, [&] { gguf::read_decoder(file); }));
  }
}

BOOST_AUTO_TEST_CASE(an_encoder_does_not_generate_and_takes_no_adapter) {
  const TempDir folder;
  write_graph(open_model(fixture("encoders/bert")).graph, folder.path() / "graph.json");
  for (const fs::path& model : {fixture("encoders/bert"), fixture("encoders/bert/model.gguf"),
                                fixture("encoders/qwen3_classifier"), folder.path() / "graph.json"}) {
    BOOST_TEST(fails_with("it is an encoder", [&] { open_model(model, {.task = Task::generate}); }), model);
    BOOST_TEST(fails_with("adapters are not supported on an encoder",
                          [&] { open_model(model, {.adapter = fixture("adapters/all_linear")}); }));
  }
}

BOOST_AUTO_TEST_CASE(a_config_that_is_not_implemented_is_refused_by_name) {
  const std::vector<std::tuple<const char*, const char*, const char*>> cases{
      {"bert", R"("architectures": ["BertForTokenClassification"])", "token classification is not supported"},
      {"roberta", R"("architectures": ["RobertaForQuestionAnswering"])", "question answering"},
      {"bert", R"("position_embedding_type": "relative_key")", R"(of type "relative_key")"},
      {"xlm-roberta", R"("position_embedding_type": "rotary")", R"(of type "rotary")"},
      {"bert", R"("is_decoder": true)", "is_decoder"},
      {"bert", R"("add_cross_attention": true)", "cross-attention"},
      {"bert", R"("num_attention_heads": 7)", "7 heads do not fit"},
      {"bert", R"("architectures": ["BertForSequenceClassification"], "id2label": {"1": "a"})", "id2label"},
      {"xlm-roberta", R"("max_position_embeddings": 2)", "leaves no position"},
      {"nomic_bert", R"("moe_every_n_layers": 2)", "moe_every_n_layers"},
      {"nomic_bert", R"("prenorm": true)", "prenorm"},
      {"nomic_bert", R"("rotary_emb_fraction": 0.5)", "rotary_emb_fraction"},
      {"modernbert", R"("rope_scaling": {"rope_type": "linear", "factor": 2})", "rope_scaling"},
      {"modernbert", R"("num_hidden_layers": 1, "layer_types": ["conv"])", R"("conv" is not supported)"},
      {"qwen3", R"("is_causal": false)", "is_causal"},
      {"qwen3", R"("use_bidirectional_attention": true)", "use_bidirectional_attention"},
  };
  for (const auto& [type, members, cause] : cases) {
    const Json config =
        Json::parse(fmt::format(R"({{"model_type": "{}", {}}})", type, members), "config.json");
    BOOST_TEST(fails_with(cause, [&] { read_config(config); }), members);
  }
}

BOOST_AUTO_TEST_CASE(so_are_modules_and_their_settings) {
  constexpr const char* text = "sentence_bert_config.json";
  constexpr const char* whole = "config_sentence_transformers.json";
  struct Edit {
    const char *file, *from, *to, *cause;
  };
  const std::vector<Edit> edits{
      {"modules.json", "models.Normalize", "models.LSTM",
       R"("sentence_transformers.models.LSTM" is not supported)"},
      {"modules.json", "sentence_transformers.models.Pooling", "own.Pooling",
       R"("own.Pooling" is not supported)"},
      {"modules.json", "models.Transformer", "models.Router", "Router"},
      {"modules.json", R"("path": "")", R"("path": "0_Transformer")", "in a folder of its own"},
      {"modules.json", R"("2_Dense")", R"("2_Dense/../../other")", "expected a folder within the model's"},
      {"modules.json", R"("2_Dense")", R"("/2_Dense")", "expected a folder within the model's"},
      {"modules.json", "1_Pooling", "lost", "lost/config.json"},
      {"1_Pooling/config.json", "{", R"({"pooling_mode": "median",)", R"("median" is not supported)"},
      {"1_Pooling/config.json", "{", R"({"pooling_mode_median": true,)", "pooling_mode_median"},
      {"2_Dense/config.json", "linear.Identity", "activation.Mish", "Mish"},
      {"2_Dense/config.json", "{", R"({"module_input_name": "token_embeddings",)", "module_input_name"},
      {"2_Dense/config.json", "48", "47", "'2_Dense/linear.weight' has shape [48, 32]"},
      {"2_Dense/config.json", "false", "true", "'2_Dense/linear.bias' is missing"},
      {text, "{", R"({"transformer_task": "fill-mask",)", R"("fill-mask" is not supported)"},
      {text, "{", R"({"query_length": 8,)", "query_length"},
      {text, "{", R"({"config_args": {"num_hidden_layers": 1},)", "config_args.num_hidden_layers"},
      {text, "{", R"({"modality_config": {"text": {"method_output_name": "pooler_output"}},)",
       "method_output_name"},
      {whole, R"("prompts")", R"("model_type": "SparseEncoder", "prompts")",
       "a SparseEncoder is not supported"},
      {whole, R"("prompts")", R"("model_type": "CrossEncoder", "prompts")", "must give scores"},
      {whole, "null", R"("summary")", "default_prompt_name: there is no such prompt"},
  };
  for (const Edit& edit : edits) {
    const EncoderCopy copy("embedding_gemma");
    copy.replace(edit.file, edit.from, edit.to);
    BOOST_TEST(fails_with(edit.cause, [&] { copy.open(); }), edit.to);
  }

  const EncoderCopy pickled("embedding_gemma");
  const fs::path dense = pickled.folder.path() / "2_Dense";
  fs::rename(dense / "model.safetensors", dense / "pytorch_model.bin");
  BOOST_TEST(fails_with("2_Dense: pytorch_model.bin is a PyTorch pickle", [&] { pickled.open(); }));
  const EncoderCopy with_code("qwen3_embedder");
  with_code.add("config.json", R"("auto_map": {"AutoModel": "own.TwoWayModel"})");
  BOOST_TEST(fails_with("code of its own", [&] { with_code.open(); }));
}

BOOST_AUTO_TEST_CASE(a_folder_that_has_lost_its_list_of_modules_is_a_plain_one_with_a_warning) {
  const EncoderCopy copy("bert");
  fs::remove(copy.folder.path() / "modules.json");
  std::string notices;
  set_notice_handlers({.on_notice = [&](const std::string& line, Remedy) { notices += line; }});
  const Graph graph = copy.open().graph;
  set_notice_handlers({});
  BOOST_TEST(graph.nodes.back().op == "pool");
  BOOST_TEST(contains(notices, "it has no modules.json"));
}

BOOST_AUTO_TEST_CASE(an_edit_to_the_settings_in_a_graph_is_followed_or_refused) {
  const auto with = [](const char* key, const Value& value) {
    Graph graph = open_model(fixture("encoders/bert_classifier")).graph;
    graph.meta[key] = value;
    return EncoderSettings::of(graph);
  };
  BOOST_TEST(with("max_length", int64_t{9}).max_length == 9);
  BOOST_TEST(with("label.1", std::string("mixed")).labels.at(1) == "mixed");
  BOOST_TEST(fails_with("meta.max_length: expected a whole number", [&] { with("max_length", true); }));
  BOOST_TEST(fails_with("meta.max_length", [&] { with("max_length", int64_t{0}); }));
  BOOST_TEST(fails_with("there is no meta.prompt.a", [&] { with("default_prompt", std::string("a")); }));
  BOOST_TEST(fails_with("meta.score_activation", [&] { with("score_activation", std::string("relu")); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
