// Graphs that C-Kernel-Engine's own tools wrote.
#include <iostream>

#include <boost/json/serialize.hpp>

#include "dialect.hpp"
#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"

namespace ck::test {
namespace {

fs::path samples() {
  const char* given = std::getenv("CKERNEL_IR_V2_SAMPLES");
  return given == nullptr ? CKERNEL_IR_V2_SAMPLES : given;
}

bool samples_exist(boost::unit_test::test_unit_id /*test*/) {
  if (fs::is_directory(samples())) return true;
  std::cout << "skipped: there are no samples in " << samples() << '\n';
  return false;
}

std::vector<fs::path> graphs_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".json" && Json::load(entry.path()).find("nodes"))
      files.push_back(entry.path());
  }
  BOOST_TEST(!files.empty());
  return files;
}

/// The backward samples have false for every flag, where the forward graph's belong.
json::value with_flags_of(const json::value& forward, json::value backward) {
  backward.at("meta") = forward.at("meta");
  return backward;
}

json::value with_the_plan_of(const json::value& sample, const CKIRV2Graph& graph) {
  const json::value& stored = sample.at("memory_plan");
  const auto bytes = [](const json::value& number) { return number.to_number<size_t>(); };
  std::vector<CKMemSpan> spans;
  for (const json::value& span : stored.at("buffers").as_array()) {
    const CKMemArenaKind other = span.at("arena") == "grads" ? CK_MEM_ARENA_GRADS : CK_MEM_ARENA_ACTIVATIONS;
    spans.push_back({static_cast<int>(spans.size()),
                     span.at("arena") == "weights" ? CK_MEM_ARENA_WEIGHTS : other,
                     bytes(span.at("offset_bytes")), bytes(span.at("size_bytes"))});
  }
  const json::value& totals = stored.at("total_bytes");
  const CKMemPlan plan{
      spans.data(),
      static_cast<int>(spans.size()),
      {bytes(totals.at("weights")), bytes(totals.at("activations")), bytes(totals.at("grads"))},
      64};
  const json::string& mode = sample.at_pointer("/lowering/mode").as_string();
  const TempDir dir;
  const fs::path file = dir.path() / "g.json";
  BOOST_TEST(ck_ir_v2_serialize_json_with_plan(&graph, &plan, mode.c_str(), mode == "decode" ? 1 : -1,
                                               mode == "decode" ? graph.config.context_window : -1,
                                               file.c_str()) == 0);
  return load_json(file);
}

/// A folder with that config, and random weights.
void write_checkpoint(const fs::path& config, const fs::path& folder) {
  const Model model = open_model(config, {.random_weights = 7});
  ByName<Tensor> tensors;
  for (const Buffer& weight : model.graph.buffers) {
    if (!weight.source) continue;
    const Shape shape = model.graph.shape_of(weight);
    Tensor& tensor = tensors[weight.source->tensor];
    tensor = {weight.dtype, shape, std::vector<std::byte>(byte_size(weight.dtype, element_count(shape)))};
    model.weights->open(weight, shape)(0, shape[0], tensor.bytes.data());
  }
  write_tensors(folder / "model.safetensors", tensors);
  fs::copy(config, folder);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(their_samples, *boost::unit_test::precondition(samples_exist))

BOOST_AUTO_TEST_CASE(the_library_writes_what_theirs_wrote) {
  const fs::path tiny = samples() / "tiny";
  OwnedGraph forward(config_in(tiny));
  BOOST_TEST((forward.written() == load_json(tiny / "forward.json")));
  BOOST_TEST(
      (forward.written_backward() == with_flags_of(forward.written(), load_json(tiny / "backward.json"))));
  for (const char* name : {"lowered-prefill.json", "lowered-decode.json"}) {
    BOOST_TEST((with_the_plan_of(load_json(tiny / name), forward) == load_json(tiny / name)), name);
  }
  OwnedGraph backward;
  BOOST_REQUIRE(ck_ir_v2_build_decoder_backward(&forward, &backward) == 0);
  const json::value lowered = with_flags_of(forward.written(), load_json(tiny / "lowered-backward.json"));
  BOOST_TEST((with_the_plan_of(lowered, backward) == lowered));

  for (const char* model : {"tiny", "smollm2-135m", "qwen2-0.5b"}) {
    OwnedGraph graph(config_in(samples() / model));
    BOOST_TEST(ck_ir_v2_apply_meta((samples() / model / "meta.json").c_str(), &graph) == 0);
    BOOST_TEST((graph.written() == load_json(samples() / model / "forward.meta.json")), model);
  }
  // It asks for blocks of 256 in rows of 64.
  BOOST_TEST(ck_ir_v2_apply_meta((tiny / "meta-quant.json").c_str(), &forward) == -1);
}

BOOST_AUTO_TEST_CASE(every_graph_is_parsed_and_checked_in_any_key_order) {
  for (const fs::path& file : graphs_in(samples())) {
    BOOST_TEST_CONTEXT(file) {
      const TempDir dir;
      const json::value sample = load_json(file);
      const fs::path shuffled = save_json(dir, reordered(sample));
      OwnedGraph graph;
      BOOST_REQUIRE(ck_ir_v2_parse_json(shuffled.c_str(), &graph) == 0);
      const json::value again =
          sample.as_object().contains("lowering") ? with_the_plan_of(sample, graph) : graph.written();
      for (const char* key : {"dimensions", "buffers", "nodes"})
        BOOST_TEST((again.at(key) == sample.at(key)), key);

      BOOST_TEST(call({"ckgraph", "check", shuffled}).code == 0);
      BOOST_TEST(call({"ckgraph", "build", file, "-o", dir.path() / "out"}).code == 0);
      call_for_json({"ckgraph", "lower", file, "--mode", "decode", "-o", dir.path() / "out"});
    }
  }
}

BOOST_AUTO_TEST_CASE(every_tiny_graph_gives_the_native_logits_and_gradients) {
  const TempDir dir;
  write_checkpoint(samples() / "tiny/config.json", dir.path());
  const fs::path data = dir.write("data.jsonl", R"({"input_ids": [5, 17, 3, 99, 42, 8]})");
  const auto results_of = [&](const fs::path& model) {
    const fs::path logits = dir.path() / "logits";
    const fs::path gradients = dir.path() / "gradients";
    call_for_json({"ckrun", model, "--weights", dir.path(), "--tokens", "5,17,3", "--max-tokens", "1",
                   "--logits", logits});
    call_for_json({"cktrain", model, "--weights", dir.path(), "--data", data, "--gradients", gradients});
    return content_of(logits) + content_of(gradients);
  };
  const std::string native = results_of(dir.path());
  for (const fs::path& file : graphs_in(samples() / "tiny")) {
    BOOST_TEST((results_of(file) == native), file);
    call_for_json({"ckrun", file, "--random-weights", "1", "--tokens", "1,2", "--max-tokens", "2"});
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
