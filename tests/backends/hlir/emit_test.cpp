// `ckgraph emit`, and the host's side of the ABI.
#include "emit/emit.hpp"

#include "formats/safetensors.hpp"
#include "specimens.hpp"

namespace ck::test {
namespace {

const fs::path& llama() {
  static const fs::path path = fixture("models/llama");
  return path;
}

Words names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    names.insert(entry.path().filename());
  return {names.begin(), names.end()};
}

/// Writes a harmless file, and then the one that its setting names.
void write_named_file(const ck_emit_job* job) {
  job->write(job->host, "first.txt", "1", 1);
  job->write(job->host, job->settings[0], "2", 1);
}

}  // namespace

BOOST_AUTO_TEST_CASE(an_emitter_cannot_write_outside_its_folder_or_over_a_file) {
  const TempDir dir;
  const Model model = open_model(llama());
  const EmitterTable emitter{{"text"}, {"file"}, write_named_file};
  const auto emit_file = [&](const std::string& name) {
    return emit(model, emitter, {},
                {.format = "text", .settings = {{"file", name}}, .folder = dir.path() / "out"});
  };
  const std::string outside = dir.path() / "outside";
  for (const std::string& name : Words{"../outside", outside, "a/b", "..", ".hidden", ""})
    BOOST_TEST(fails_with("not a plain file name", [&] { emit_file(name); }));
  for (const char* name : {"first.txt", "weights.safetensors"})
    BOOST_TEST(fails_with("a name that is taken", [&] { emit_file(name); }));
  BOOST_TEST(names_in(dir.path()).empty());
  BOOST_TEST((emit_file("second.txt") == Words{"first.txt", "second.txt", "weights.safetensors"}));
}

BOOST_AUTO_TEST_CASE(a_malformed_emitter_is_turned_down) {
  const char* no_word = nullptr;
  ck_emitter emitter{sizeof emitter, &no_word, 1};
  const ck_backend table{
      .struct_size = sizeof table, .abi_major = CK_ABI_MAJOR, .name = "odd", .emitter = &emitter};
  BOOST_TEST(fails_with("lacks an emit function", [&] { Backend::from_table(&table); }));
  emitter.emit = write_named_file;
  BOOST_TEST(fails_with("no list of 1 formats", [&] { Backend::from_table(&table); }));
}

BOOST_AUTO_TEST_CASE(files_are_replaced_only_with_force_and_never_through_a_link) {
  const TempDir dir;
  const fs::path out = dir.path() / "out";
  const fs::path precious = dir.write("precious", "keep");
  dir.write("out/notes.txt", "mine");
  fs::create_symlink(precious, out / "weights.safetensors");
  BOOST_TEST(exits_with(1, "weights.safetensors exists; give --force", emit_command(llama(), "mlir", out)));
  BOOST_TEST((names_in(out) == Words{"notes.txt", "weights.safetensors"}));

  BOOST_TEST(call_for_json(emit_command(llama(), "mlir", out, {"--force"})).at("files").items().size() == 4);
  BOOST_TEST((names_in(out) ==
              Words{"decode.mlir", "manifest.json", "notes.txt", "prefill.mlir", "weights.safetensors"}));
  BOOST_TEST(content_of(precious) == "keep");

  const fs::path bare = dir.write("config.json", content_of(fixture("models/qwen2/config.json")));
  BOOST_TEST(exits_with(0, "the model has no checkpoint", emit_command(bare, "mlir", out, {"--force"})));
  BOOST_TEST(!fs::exists(out / "weights.safetensors"));
}

BOOST_AUTO_TEST_CASE(bad_requests_are_refused_and_leave_nothing) {
  const TempDir dir;
  const fs::path out = dir.path() / "out";
  const fs::path backward = dir.write("backward.json", R"({"version": 2, "revision": 1,
    "dimensions": [{"name": "n", "value": 2}],
    "buffers": [{"name": "x", "role": "input", "dtype": "fp32", "shape": [{"dim": "n"}, {"dim": "n"}]},
                {"name": "y", "role": "output", "dtype": "fp32", "shape": [{"dim": "n"}, {"dim": "n"}]}],
    "nodes": [{"name": "back", "op": "activation_backward", "attrs": {"function": "relu"}, "bindings": [
      {"arg": "input", "buffer": "x"}, {"arg": "d_out", "buffer": "x"}, {"arg": "d_input", "buffer": "y"}]}]})");
  std::string text = content_of(fixture("hlir/ops.json"));
  const fs::path zero = dir.write("zero.json", text.replace(text.find("\"attend\""), 8, R"("at\u0000tend")"));
  const fs::path other_weights = fixture("models/qwen2");
  const std::vector<std::tuple<int, std::string, Words>> requests{
      {3, "as cpp or mlir or stablehlo; use ckgraph emit MODEL", {"ckrun", llama(), "--backend=hlir"}},
      {3,
       "not a graph backend",
       {"ckgraph", "emit", llama(), "--backend=scalar", "--format=mlir", "-o", out}},
      {2, "one of cpp, mlir, stablehlo", emit_command(llama(), "onnx", out)},
      {2, "not one of arch, resource", emit_command(llama(), "cpp", out, {"--set=arc=gcu200"})},
      {2, "is set twice", emit_command(llama(), "cpp", out, {"--set=arch=a", "--set=arch=b"})},
      {1, "only for --format=cpp", emit_command(llama(), "mlir", out, {"--set=arch=gcu200"})},
      {1, "CMake cannot take the path", emit_command(llama(), "cpp", out, {"--set=include=/a;/b"})},
      {1, "more than the model's window", emit_command(llama(), "mlir", out, {"--context=9999"})},
      {1, "9 tokens do not fit", emit_command(llama(), "mlir", out, {"--context=8", "--tokens=9"})},
      {1, "node 'embedding': buffer 'embedding.weight': it is block-quantised",
       emit_command(fixture("gguf/models/llama_k/model.gguf"), "mlir", out)},
      {1, "node 'cap'", emit_command(CKERNEL_SOURCE "/plugins/example/graph.json", "mlir", out)},
      {1, "node 'back': hlir cannot express its op 'activation_backward'",
       emit_command(backward, "mlir", out)},
      {1, "holds a zero byte", emit_command(zero, "mlir", out)},
      {1, "tensor", emit_command(fixture("hlir/ops.json"), "mlir", out, {"--weights", other_weights})},
  };
  for (const auto& [code, message, words] : requests) {
    BOOST_TEST(exits_with(code, message, words));
    BOOST_TEST(!fs::exists(out));
  }
}

BOOST_AUTO_TEST_CASE(experts_and_recurrent_layers_are_refused_by_their_op_whatever_the_dtype) {
  const TempDir dir;
  const std::map<std::string, std::string> ops{{"mixtral", "moe"},
                                               {"gpt_oss_mxfp4", "moe"},
                                               {"lfm2", "causal_conv"},
                                               {"qwen3_5", "causal_conv"},
                                               {"granite4h", "causal_conv"}};
  for (const auto& [family, op] : ops) {
    BOOST_TEST(exits_with(1, "hlir cannot express its op '" + op + "'",
                          emit_command(fixture("families/" + family), "mlir", dir.path() / "out")));
  }
  BOOST_TEST(names_in(dir.path()).empty());
}

BOOST_AUTO_TEST_CASE(the_manifest_says_where_each_weight_is_whatever_its_name) {
  const TempDir dir;
  const fs::path graph = fixture("hlir/ops.json");
  call_for_json(emit_command(graph, "stablehlo", dir.path(), {"--random-weights=1"}));
  const ByName<StoredTensor> stored = list_safetensors(dir.path() / "weights.safetensors");
  BOOST_TEST(stored.contains(Json::load(graph).at("buffers").items()[2].at("name").string()));

  size_t weights = 0;
  for (const Json& port :
       Json::load(dir.path() / "manifest.json").at("programs").items()[0].at("inputs").items()) {
    if (port.at("name").string() == "positions") BOOST_TEST(port.at("limit").integer() == 9);
    if (port.at("role").string() != "weight") continue;
    const StoredTensor& tensor = stored.at(std::string(port.at("name").string()));
    BOOST_TEST(port.at("offset").integer() == tensor.offset);
    BOOST_TEST(port.at("dtype").string() == name_of(*tensor.dtype));
    BOOST_TEST(ids_of(port.at("shape")) == tensor.shape);
    ++weights;
  }
  BOOST_TEST(weights == stored.size());
}

BOOST_AUTO_TEST_CASE(an_einsum_gives_the_matrix_product_of_the_manual) {
  const TempDir dir;
  const fs::path graph = dir.path() / "graph.json";
  BOOST_TEST_REQUIRE(
      exits_with(0, "", {"ckgraph", "einsum", "ab,bc->ac", "--dims=a=2,b=2,c=2", "-o", graph}));
  call_for_json(emit_command(graph, "mlir", dir.path()));
  std::string expected = content_of(fixture("hlir/matmul.mlir"));
  expected.replace(expected.find("MatMul"), 6,
                   Json::load(graph).at("nodes").items().at(0).at("name").string());
  BOOST_TEST(same_ir(content_of(dir.path() / "main.mlir"), expected));
}

BOOST_AUTO_TEST_CASE(a_graph_lowered_to_decode_has_no_prefill) {
  const TempDir dir;
  const fs::path graph = dir.path() / "graph.json";
  call_for_json({"ckgraph", "lower", llama(), "--mode=decode", "-o", graph});
  call_for_json(emit_command(graph, "mlir", dir.path()));
  BOOST_TEST(
      (names_in(dir.path()) == Words{"decode.mlir", "graph.json", "manifest.json", "weights.safetensors"}));
}

BOOST_AUTO_TEST_CASE(a_bf16_model_gets_a_cache_that_cannot_overflow) {
  const auto has_fp16 = [](const Words& options) {
    const TempDir folder;
    BOOST_TEST_REQUIRE(exits_with(0, "", emit_command(llama(), "mlir", folder.path(), options)));
    return content_of(folder.path() / "manifest.json").find("fp16") != std::string::npos;
  };
  BOOST_TEST(!has_fp16({"--dtype=bf16"}));
  BOOST_TEST(has_fp16({"--dtype=bf16", "--kv-dtype=fp16"}));
}

}  // namespace ck::test
