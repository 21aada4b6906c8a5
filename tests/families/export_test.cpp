// Exported GGUF files, against transformers' answers and against the files of llama.cpp's converter.
#include <cmath>
#include <numeric>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "convert/gguf_export.hpp"
#include "encode/encoder_language.hpp"
#include "encoders/fixtures.hpp"
#include "formats/gguf/file.hpp"
#include "model/folder.hpp"
#include "models/reference.hpp"
#include "support/json.hpp"
#include "support/json_parser.hpp"

namespace ck::test {
namespace {

// The fixtures that GGUF cannot hold, and what the message names.
const ByName<std::string_view> unexportable{
    {"bert_masked", "function gelu_tanh, not gelu"},
    {"bert_modules", "it pools by last and"},
    {"gemma3_loud", "has scale 0.24"},
    {"gpt2_prefixed", "has scale 1, not"},
    {"granite4h_limits", "has max_step 1.1"},
    {"lfm2_moe_stacked", "has routing sigmoid"},
    {"llama_linear", "function relu, not silu"},
    {"modernbert_modules", "no tensor for 'dense_2'"},
    {"qwen2", "has window none, not 7"},
    {"qwen3_chat_embedder", "the chat template"},
    {"qwen3_logit_score", "default_prompt_name"},
    {"qwen3_moe_fp8", "has routing softmax,"},
    {"qwen3_moe_fp8_ragged", "has routing softmax,"},
    {"qwen3_moe_stacked", "experts in every layer"},
    {"qwen4", "no architecture for qwen4"},
    {"qwen4_moe", "ple_layer_ids"},
    {"xlm_roberta", "do_lower_case"},
};

/// Fails the test unless the fixture is exported, or refused as the list says.
bool export_fixture(const fs::path& model, const ExportOptions& options, const ModelOptions& opening = {}) {
  const auto work = [&] {
    export_gguf(ExportSource::of(open_model(model, opening), model, opening), options);
  };
  const auto refusal = unexportable.find(model.filename().string());
  if (refusal == unexportable.end()) {
    work();
    return true;
  }
  BOOST_TEST(fails_with(refusal->second, work));
  BOOST_TEST(fs::is_empty(options.file.parent_path()));
  return false;
}

double error_of_file(const Reference& reference, const fs::path& file) {
  const auto engine = engine_for(open_model(file, {.dtype = DType::fp32}), usable_backends().front());
  Sequence sequence(*engine, {});
  return reference.error_of(sequence);
}

void for_each_in(std::initializer_list<const char*> groups,
                 const std::function<void(const fs::path& folder, const fs::path& out)>& check) {
  for (const char* group : groups) {
    for (const fs::directory_entry& entry : fs::directory_iterator(fixture(group))) {
      BOOST_TEST_CONTEXT(group << "/" << entry.path().filename()) try {
        const TempDir dir;
        check(entry.path(), dir.path() / "out.gguf");
      } catch (const Error& error) {
        BOOST_ERROR(error.what());
      }
    }
  }
}

std::vector<std::byte> stored_bytes_of(const StoredTensor& tensor) {
  std::vector<std::byte> bytes(byte_size(tensor.dtype.value(), element_count(tensor.shape)));
  tensor.read(0, element_count(tensor.shape), bytes.data());
  return bytes;
}

std::vector<float> stored_values_of(const StoredTensor& tensor) {
  std::vector<float> values(element_count(tensor.shape));
  convert(tensor.dtype.value(), stored_bytes_of(tensor).data(), DType::fp32, values.data(),
          std::ssize(values));
  return values;
}

/// Blocks that predict further tokens, and keys and values for a layer that shares another's, are left out.
bool is_idle(const std::string& tensor, const gguf::File& exported) {
  if (!tensor.starts_with("blk.")) return false;
  const std::string block = tensor.substr(0, tensor.find('.', 4) + 1);
  const bool has_keys = tensor.starts_with(block + "attn_k") || tensor.starts_with(block + "attn_v");
  if (has_keys && exported.metadata.find("gemma4.attention.shared_kv_layers") != nullptr)
    return !exported.tensors.contains(block + "attn_k.weight");
  return !exported.tensors.contains(block + "ffn_down.weight") &&
         !exported.tensors.contains(block + "ffn_down_exps.weight");
}

void check_same_tensors(const gguf::File& ours, const gguf::File& theirs) {
  for (const auto& [name, tensor] : theirs.tensors)
    BOOST_TEST((ours.tensors.contains(name) || is_idle(name, ours)), name);
  for (const auto& [name, tensor] : ours.tensors) {
    BOOST_TEST_INFO_SCOPE(name);
    const auto twin = theirs.tensors.find(name);
    BOOST_TEST((twin != theirs.tensors.end()));
    if (twin == theirs.tensors.end()) continue;
    BOOST_TEST(describe(tensor.shape) == describe(twin->second.shape));
    const auto agree = [](float a, float b) { return std::abs(a - b) <= 1e-6F * std::abs(b); };
    BOOST_TEST(std::ranges::equal(stored_values_of(tensor), stored_values_of(twin->second), agree));
  }
}

void check_same_types(const gguf::File& ours, const gguf::File& theirs) {
  for (const auto& [name, tensor] : theirs.tensors) {
    // The converter gives the convolution of n-grams the type of the matrices.
    if (ours.tensors.contains(name) && !name.ends_with("ple_conv1d.weight"))
      BOOST_TEST(ours.tensors.at(name).dtype_name == tensor.dtype_name, name);
  }
}

/// The converter also writes sizes that no layer has, and those of the blocks that predict further tokens.
bool may_differ(const std::string& key, const gguf::File& ours, const gguf::File& theirs) {
  const std::string start = std::string(ours.metadata.at("general.architecture").string()) + ".";
  if (!key.starts_with(start)) return key != "general.architecture";
  const std::string name = key.substr(start.size());
  if (theirs.metadata.find(start + "nextn_predict_layers") != nullptr &&
      (name == "block_count" || name == "attention.recurrent_layers" || name == "attention.compress_ratios"))
    return true;
  if (name == "attention.head_count") return ours.metadata.at(start + "attention.head_count_kv").is_off();
  if (name == "feed_forward_length")
    return start == "qwen3moe." || theirs.metadata.find(start + "ssm.state_size") != nullptr;
  // It states a window that no text reaches, a period in place of a list, and an interval that it does not
  // use.
  return (name == "attention.sliding_window" && ours.metadata.at(key).is_off()) ||
         (name == "attention.sliding_window_pattern" && !theirs.metadata.at(key).is_list) ||
         name == "full_attention_interval";
}

void check_same_keys(const gguf::File& ours, const gguf::File& theirs) {
  for (const auto& [key, entry] : ours.metadata.entries) {
    const gguf::Entry* twin = theirs.metadata.find(key);
    if (twin == nullptr || may_differ(key, ours, theirs)) continue;
    const bool is_one_for_all = twin->is_list && !entry.is_list;
    BOOST_TEST((is_one_for_all ? entry.number() == twin->number()
                               : entry.type == twin->type && entry.bytes == twin->bytes),
               key);
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(exported_gguf_files)

BOOST_AUTO_TEST_CASE(each_family_gives_the_logits_of_transformers) {
  for_each_in({"families", "models"}, [](const fs::path& folder, const fs::path& out) {
    if (export_fixture(folder, {out, DType::fp32, 1}))
      BOOST_TEST(error_of_file(Reference(folder), out) < 1e-4);
  });
}

BOOST_AUTO_TEST_CASE(without_the_setting_that_was_refused_a_model_keeps_its_logits) {
  for (const auto& [model, key, value] :
       std::initializer_list<std::tuple<const char*, const char*, boost::json::value>>{
           {"models/llama_linear", "hidden_act", "silu"},
           {"models/qwen2", "layer_types", {"full_attention", "full_attention"}},
           {"families/qwen3_moe_fp8", "norm_topk_prob", true}}) {
    const TempDir dir;
    boost::json::value config = parse_json(content_of(fixture(model) / files::config));
    config.as_object()[key] = value;
    const fs::path edited = dir.write(files::config, boost::json::serialize(config));
    const fs::path out = dir.path() / "out.gguf";
    export_fixture(edited, {out, DType::fp32, 1}, {.weights = fixture(model)});
    const auto logits_of = [](const Model& opened) {
      const auto engine = engine_for(opened, usable_backends().front());
      Sequence sequence(*engine, {});
      return all_logits(sequence, std::vector<int32_t>{3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8});
    };
    const Model source = open_model(edited, {.weights = fixture(model), .dtype = DType::fp32});
    BOOST_TEST(relative_rms(logits_of(open_model(out)), logits_of(source)) < 1e-5, model);
  }
}

BOOST_AUTO_TEST_CASE(each_encoder_gives_the_results_of_sentence_transformers) {
  for_each_in({"encoders"}, [](const fs::path& folder, const fs::path& out) {
    if (!export_fixture(folder, {out, DType::fp32, 1})) return;
    const EncoderReference reference(folder.filename());
    const ByName<Tensor> outputs = reference.run(open_model(out));
    std::vector<float> expected = reference.expected();
    const int64_t width = outputs.at(reference.output()).shape.back();
    for (int64_t first = 0; !reference.gives_scores() && first < std::ssize(expected); first += width) {
      const std::span<float> vector = std::span(expected).subspan(first, width);
      const float length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0F));
      for (float& value : vector) value /= length;
    }
    BOOST_TEST(largest_difference(values_of<float>(outputs.at(reference.output())), expected) <
               encoder_tolerance);
  });
}

BOOST_AUTO_TEST_CASE(word_pieces_keep_the_lower_case_that_sentence_transformers_asks_for) {
  for (const bool lowers_itself : {true, false}) {
    const TempDir dir;
    const fs::path folder = dir.path() / "model";
    fs::copy(fixture("encoders/bert"), folder, fs::copy_options::recursive);
    dir.write("model/sentence_bert_config.json", R"({"do_lower_case": true})");
    boost::json::value config = parse_json(content_of(folder / "tokenizer_config.json"));
    config.as_object()["do_lower_case"] = lowers_itself;
    dir.write("model/tokenizer_config.json", boost::json::serialize(config));
    export_fixture(folder, {dir.path() / "out.gguf", DType::fp32, 1});
    const auto ids_in = [](const fs::path& model) {
      return EncoderLanguage(open_model(model)).text("The CAT, Été").ids;
    };
    BOOST_TEST(ids_in(dir.path() / "out.gguf") == ids_in(folder));
  }
}

BOOST_AUTO_TEST_CASE(a_reranker_may_name_the_prompt_that_its_pairs_have_anyway) {
  const TempDir dir;
  const fs::path folder = dir.path() / "model";
  fs::copy(fixture("encoders/qwen3_logit_score"), folder, fs::copy_options::recursive);
  boost::json::value config = parse_json(content_of(folder / "config_sentence_transformers.json"));
  config.at("prompts").at("query") =
      "Given a web search query, retrieve relevant passages that answer the query";
  dir.write("model/config_sentence_transformers.json", boost::json::serialize(config));
  export_fixture(folder, {dir.path() / "out.gguf", DType::fp32, 1});
  const EncoderReference reference("qwen3_logit_score");
  const ByName<Tensor> outputs = reference.run(open_model(dir.path() / "out.gguf"));
  BOOST_TEST(largest_difference(values_of<float>(outputs.at(reference.output())), reference.expected()) <
             encoder_tolerance);
}

BOOST_AUTO_TEST_CASE(the_keys_and_the_tensors_are_those_of_llama_cpps_converter) {
  for_each_in({"families", "encoders"}, [](const fs::path& folder, const fs::path& out) {
    if (!fs::exists(folder / "model.gguf") || !export_fixture(folder, {.file = out, .threads = 1})) return;
    const gguf::File ours = gguf::File::read(out);
    const gguf::File theirs = gguf::File::read(folder / "model.gguf");
    check_same_keys(ours, theirs);
    check_same_types(ours, theirs);
    // Newer converters join some of Qwen3.5's projections, which older releases of llama.cpp cannot read.
    check_same_tensors(
        ours, fs::exists(folder / "unfused.gguf") ? gguf::File::read(folder / "unfused.gguf") : theirs);
  });
}

BOOST_AUTO_TEST_CASE(a_gguf_file_stays_the_same_model_with_the_same_blocks) {
  for_each_in({"families", "gguf/models"}, [](const fs::path& folder, const fs::path& out) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.path().extension() != ".gguf") continue;
      BOOST_TEST_INFO_SCOPE(entry.path().filename());
      export_fixture(entry.path(), {.file = out, .threads = 1});
      BOOST_TEST(error_of_file(Reference(folder), out) < 1e-4);
      const gguf::File ours = gguf::File::read(out);
      for (const auto& [name, tensor] : gguf::File::read(entry.path()).tensors) {
        if (is_quantized(tensor.dtype.value()) && ours.tensors.contains(name))
          BOOST_TEST((stored_bytes_of(ours.tensors.at(name)) == stored_bytes_of(tensor)), name);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(a_merged_adapter_gives_the_logits_of_peft) {
  for_each_in({"adapters"}, [](const fs::path& folder, const fs::path& out) {
    const Json config = Json::load(folder / files::adapter_config);
    const std::string_view base = config.string_or("base_model_name_or_path", "");
    if (!export_fixture(base.empty() ? folder : fixture(base), {out, DType::fp32, 1}, {.adapter = folder}))
      return;
    BOOST_TEST(error_of_file(Reference(folder), out) < 1e-4);
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
