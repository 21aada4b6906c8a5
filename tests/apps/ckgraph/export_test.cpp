// The command around the export. tests/families holds what it writes to transformers and llama.cpp's
// converter.
#include <csignal>

#include <fmt/format.h>

#include "formats/gguf/file.hpp"
#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {
namespace {

/// A chat model without weights, whose rows are whole K blocks.
class Exports {
 public:
  Exports() {
    write_config(2);
    dir.write("model/tokenizer_config.json", R"({"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>",
        "chat_template": "{{ bos_token }}{% for m in messages %}{{ m.content }}<|eot_id|>{% endfor %}"})");
    fs::copy(fixture("tokenizers/llama3/tokenizer.json"), model);
    fs::create_directory(dir.path() / "out");
  }

  void write_config(int layers) const {
    dir.write("model/config.json",
              fmt::format(R"({{"model_type": "llama", "vocab_size": 512, "hidden_size": 256,
        "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 1, "num_hidden_layers": {},
        "max_position_embeddings": 64, "dtype": "bfloat16"}})",
                          layers));
  }

  std::string out(std::string_view name = "a.gguf") const { return dir.path() / "out" / name; }

  Words command(const Words& more) const {
    Words words{"ckgraph", "export", model, "--random-weights=1", "-o", out()};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  TempDir dir;
  std::string model = dir.path() / "model";
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(ckgraph_export, Exports)

BOOST_AUTO_TEST_CASE(a_mix_answers_as_it_does_at_load_and_has_the_same_bytes_on_any_threads) {
  const Json result = call_for_json(command({"--dtype=q4_k_m", "--threads=1"}));
  BOOST_TEST(result.at("bytes").integer() == static_cast<int64_t>(fs::file_size(out())));
  BOOST_TEST(result.at("tensors").at("q4_k").integer() > result.at("tensors").at("q6_k").integer());
  BOOST_TEST(gguf::File::read(out()).metadata.at("general.file_type").number() == 15);
  const std::string bytes = content_of(out());
  call_for_json(command({"--dtype=Q4_K_M", "--threads=3"}));
  BOOST_TEST((content_of(out()) == bytes));

  const auto answer = [&](Words words) {
    words.insert(words.end(), {"--prompt=Hello there", "--max-tokens=1", "--logits", out("logits")});
    const Ids ids = ids_of(call_for_json(words).at("prompt_tokens"));
    return std::pair(ids, content_of(out("logits")));
  };
  BOOST_TEST((answer({"ckrun", out()}) == answer({"ckrun", model, "--random-weights=1", "--dtype=q4_k_m"})));
}

BOOST_AUTO_TEST_CASE(blocks_are_copied_or_else_the_second_rounding_is_told) {
  call_for_json(command({"--dtype=q8_0"}));
  const Outcome copy = call({"ckgraph", "export", out(), "--dtype=q8_0", "-o", out("b.gguf")});
  BOOST_TEST(copy.err == "");
  BOOST_TEST((content_of(out("b.gguf")) == content_of(out())));
  BOOST_TEST(exits_with(0, "16 tensors are stored quantised and are quantised again",
                        {"ckgraph", "export", out(), "--dtype=q4_0", "-o", out("b.gguf")}));
  BOOST_TEST(exits_with(0, "quantised again",
                        {"ckgraph", "export", fixture("gguf/models/llama_v2/model.gguf"), "--adapter",
                         fixture("adapters/gguf_llama"), "-o", out("b.gguf")}));
}

BOOST_AUTO_TEST_CASE(the_divergence_grows_with_the_rounding) {
  const std::string text =
      dir.write("text.txt", "It was a bright cold day, and all the clocks were striking.");
  const auto divergence = [&](const char* dtype) {
    return call_for_json(command({"--dtype", dtype, "--kl-text", text})).at("kl_divergence").number();
  };
  BOOST_TEST(divergence("bf16") < 1e-9);
  const double fine = divergence("q8_0");
  BOOST_TEST(fine > 1e-9);
  BOOST_TEST(divergence("q4_0") > 10 * fine);
}

BOOST_AUTO_TEST_CASE(a_graph_file_is_exported_unless_it_is_edited) {
  const std::string folder = fixture("models/llama");
  const std::string graph = out("graph.json");
  BOOST_TEST(exits_with(0, "", {"ckgraph", "build", folder, "-o", graph}));
  BOOST_TEST(exits_with(0, "no tokenizer", {"ckgraph", "export", graph, "-o", out()}));
  BOOST_TEST(exits_with(0, "", {"ckgraph", "export", folder, "-o", out("b.gguf")}));
  BOOST_TEST((content_of(out()) == content_of(out("b.gguf"))));
  std::string text = content_of(graph);
  const std::string edited = dir.write("out/edited.json", text.replace(text.find("silu"), 4, "gelu"));
  BOOST_TEST(exits_with(1, "node 'layers.0.activated' has function gelu, not silu",
                        {"ckgraph", "export", edited, "-o", out()}));
}

BOOST_AUTO_TEST_CASE(a_failure_leaves_what_was_there) {
  const std::string loud = dir.path() / "loud";
  fs::copy(fixture("models/llama"), loud);
  ByName<Tensor> tensors = read_tensors(loud + "/model.safetensors");
  Tensor& matrix = tensors.at("model.layers.1.mlp.down_proj.weight");
  matrix = tensor_of(std::vector<float>(element_count(matrix.shape), 1e5F), matrix.shape);
  write_tensors(loud + "/model.safetensors", tensors);
  call_for_json(command({}));
  const std::string before = content_of(out());

  BOOST_TEST(exits_with(1, "'blk.1.ffn_down.weight': a value is not finite in fp16",
                        {"ckgraph", "export", loud, "--dtype=f16", "-o", out()}));
  BOOST_TEST(exits_with(1, "would overwrite the input", {"ckgraph", "export", out(), "-o", out()}));
  BOOST_TEST(exits_with(1, "absent.txt", command({"--dtype=q8_0", "--kl-text=absent.txt"})));
  BOOST_TEST(exits_with(1, "has no weights", {"ckgraph", "export", model, "-o", out()}));
  BOOST_TEST(exits_with(1, "not .json", {"ckgraph", "export", loud, "-o", out("a.json")}));
  BOOST_TEST(exits_with(2, "q4_k_m", command({"--dtype=q3_k"})));
  BOOST_TEST(exits_with(2, "-o FILE.gguf is needed", {"ckgraph", "export", loud}));

  write_config(200);
  Words words = command({"--dtype=q4_k_m", "--threads=1"});
  words.front() = program("ckgraph");
  const auto files = [&] { return std::distance(fs::directory_iterator(out("")), {}); };
  BOOST_TEST(run_and_signal(words, SIGINT, [&] { return files() == 2; }).code == 130);
  BOOST_TEST(files() == 1);
  BOOST_TEST((content_of(out()) == before));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
