// What an author meets on the way through docs/guides/fast-kernel.md, on a tiny model.
#include <set>

#include "helpers/commands.hpp"
#include "host/cpu.hpp"
#include "model/model.hpp"
#include "runtime/sequence.hpp"
#include "support/arithmetic.hpp"
#include "support/notices.hpp"

namespace ck::test {
namespace {

fs::path fast_linear(const std::string& relative) { return fs::path(CKERNEL_FAST_LINEAR) / relative; }

std::string plugin_file(const std::string& name) { return fast_linear("build/" + name + ".so"); }

Words ckrun_with(const std::string& backend, const Words& more) {
  Words words{"ckrun", fixture("models/llama"), "--backend", backend, "--tokens=1,2,3",
              "-n4",   "--temperature=0"};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::set<std::string> kernels_of(const Json& result, const char* mode) {
  std::set<std::string> kernels;
  for (const Json& node : result.at("explain").at(mode).items()) kernels.emplace(node.at("kernel").string());
  return kernels;
}

/// Whether the best built-in backend packs its weights.
boost::test_tools::assertion_result has_vectors(boost::unit_test::test_unit_id /*id*/) {
  return std::ranges::any_of(select_backends().backends,
                             [](const auto& backend) { return backend->priority() > 0; });
}

/// The wider backends of x86 keep bf16 in layouts of their own.
struct UpToAvx2 {
#ifdef __x86_64__
  ScopedEnv isa{"CKERNEL_MAX_ISA", "avx2"};
#endif
};

BOOST_AUTO_TEST_CASE(a_plugin_without_a_priority_gets_the_best_of_the_others) {
  const Json result = call_for_json(ckrun_with(plugin_file("first"), {"--explain"}));
  std::set<std::string> prefill = kernels_of(result, "prefill");
  for (const std::string& kernel : kernels_of(call_for_json(ckrun_with("auto", {"--explain"})), "prefill"))
    BOOST_TEST(prefill.erase(kernel) == 1, kernel);
  // The head has one row.
  BOOST_TEST(prefill.contains("first.linear"));
}

BOOST_AUTO_TEST_CASE(naming_a_built_in_backend_rules_out_the_wider_ones) {
  for (const BackendFile& file : discover_backends(detect_host())) {
    if (!file.problem.empty() || file.backend->kernels.empty()) continue;
    for (const auto& other : select_backends(file.path).backends)
      BOOST_TEST(other->priority() <= file.backend->priority(), file.path << " brings in " << other->name);
  }
  BOOST_TEST(select_backends("scalar").backends.size() == 1);
}

BOOST_AUTO_TEST_CASE(a_run_says_when_the_named_backend_has_no_node) {
  const std::string first = plugin_file("first");
  constexpr const char* warning =
      "warning: backend 'first' runs no node: first.linear: 'weight' is fp16, and it takes bf16\n";
  const Outcome unused = call(ckrun_with(first, {"--dtype=fp16"}));
  BOOST_TEST(unused.code == 0);
  BOOST_TEST(contains(unused.err, warning));
  BOOST_TEST(unused.err.find(warning) == unused.err.rfind(warning));
  // It has no prefill, so only the end shows that none is coming.
  BOOST_TEST(exits_with(
      0, warning,
      {"ckrun", fixture("models/llama"), "--backend", first, "--dtype=fp16", "--tokens=1", "-n2"}));
  BOOST_TEST(exits_with(0, "same bits in any batch", ckrun_with(first, {"--reproducible"})));
  BOOST_TEST(call(ckrun_with(first, {})).err.find("warning") == std::string::npos);
  BOOST_TEST(exits_with(0, "runs no node: fast.linear: the weight may change",
                        {"ckbench", "train", fixture("models/llama"), "--backend", plugin_file("fast"),
                         "--dtype=fp32", "--batch=1", "--seq-len=4", "--repeat=1"}));
}

/// The notices of a prefill and a decode step, while the engine lives.
std::string notices_with(const ck_kernel& kernel) {
  BackendSet backends = select_backends();
  backends.preferred =
      backends.backends.emplace_back(std::make_shared<Backend>(Backend{.name = "mine", .kernels = {kernel}}));
  Model model = open_model(fixture("models/llama"), {});
  Engine engine(std::move(model.graph), model.weights, std::move(backends));
  std::string lines;
  set_thread_notice_handlers({.on_notice = [&](const std::string& line, Remedy) { lines += line + "\n"; }});
  Sequence sequence(engine, {1, 16});
  sequence.feed(std::vector{1, 2, 3}, Logits::last);
  sequence.feed(std::vector{4}, Logits::last);
  set_thread_notice_handlers({});
  return lines;
}

BOOST_AUTO_TEST_CASE(a_program_hears_of_refusals_for_nodes_that_were_then_replaced) {
  const std::vector dtypes(16, ~ck_dtype_set{0});
  for (const char* op : {"mul", "attention"}) {
    const OpSpec spec = OpRegistry().at(op);
    const ck_kernel kernel{.struct_size = sizeof kernel,
                           .name = op,
                           .op = op,
                           .dtypes = dtypes.data(),
                           .arg_count = static_cast<uint32_t>(spec.args.size()),
                           .attr_count = static_cast<uint32_t>(spec.attrs.size()),
                           .plan = [](const ck_host*, const ck_node*, ck_kernel_plan*) { return "never"; }};
    BOOST_TEST(notices_with(kernel) ==
               fmt::format("warning: backend 'mine' runs no node: mine.{}: never\n", op));
  }
}

BOOST_AUTO_TEST_CASE(a_program_hears_that_no_node_has_the_op) {
  BOOST_TEST(contains(notices_with({.name = "moe", .op = "moe"}), "no node has an op of its kernels: moe\n"));
}

BOOST_FIXTURE_TEST_CASE(copies_of_weights_are_explained_and_sharing_avoids_them, UpToAvx2,
                        *boost::unit_test::precondition(has_vectors)) {
  const auto overview_with = [](const std::string& backend) {
    return call_for_json(ckrun_with(backend, {"--explain"})).at("overview");
  };
  const Json usual = overview_with("auto");
  BOOST_TEST(usual.at("copied").items().empty());
  const Json doubled = overview_with(plugin_file("first"));
  BOOST_TEST(doubled.at("weight_bytes").number() > 1.5 * usual.at("weight_bytes").number());
  const Graph graph = open_model(fixture("models/llama"), {}).graph;
  const BufferIndex buffers(graph);
  BOOST_TEST(doubled.at("copied").items().size() ==
             4);  // For the embedding, and for each of the three products.
  for (const Json& group : doubled.at("copied").items()) {
    // Panels are filled up, so the rows are the smaller copy.
    int64_t row_major_bytes = 0;
    for (const Json& name : group.at("weights").items())
      row_major_bytes +=
          round_up(2 * element_count(graph.shape_of(buffers.at(name.string()))), MemoryPlan::alignment);
    BOOST_TEST(group.at("extra_bytes").integer() == row_major_bytes);
  }
  BOOST_TEST(
      exits_with(0, "#     row-major for first.linear\n", ckrun_with(plugin_file("first"), {"--explain"})));

  const Json shared = overview_with(plugin_file("fast"));
  BOOST_TEST(shared.at("backend").at("nodes").integer() > 0);
  BOOST_TEST(shared.at("weight_bytes").integer() == usual.at("weight_bytes").integer());
}

BOOST_AUTO_TEST_CASE(a_plugins_linear_is_not_bypassed_and_the_fusions_that_it_costs_are_named) {
  const Json result = call_for_json(ckrun_with(plugin_file("fast"), {"--explain"}));
  int products = 0;
  for (const Json& node : result.at("explain").at("decode").items()) {
    if (!node.at("op").string().ends_with("linear")) continue;
    BOOST_TEST(node.at("kernel").string() == "fast.linear");
    ++products;
  }
  BOOST_TEST(products == 2 * 7 + 1);
  std::string causes;
  for (const Json& miss : result.at("overview").at("not_fused").items()) {
    if (miss.at("mode").string() != "decode") continue;
    BOOST_TEST(miss.at("nodes").items().size() == 2);
    causes += fmt::format("{}\n", miss.at("cause").string());
  }
  BOOST_TEST(std::ranges::count(causes, '\n') == 3);
  for (const char* cause :
       {"does not know attribute 'activation'", "fast has no gated_linear", "fast has no qkv_linear"})
    BOOST_TEST(contains(causes, cause));

  const Json usual = call_for_json(ckrun_with("scalar", {"--explain"}));
  BOOST_TEST(usual.at("overview").at("not_fused").items().empty());
  BOOST_TEST(ids_of(result.at("tokens")) == ids_of(usual.at("tokens")));
}

BOOST_AUTO_TEST_CASE(ckbench_times_a_plugin_beside_the_built_in_kernel_and_the_limit) {
  const Words command{
      "ckbench",    "kernels", "--backend", plugin_file("first"), "--op=linear", "--dims=t=1,n=64,k=64",
      "--threads=1"};
  const std::vector<Json> cases = call_for_json(command).at("cases").items();
  BOOST_TEST_REQUIRE(cases.size() == 1);
  const Json built_in = cases[0].at("built_in");
  BOOST_TEST(!built_in.at("kernel").string().starts_with("first."));
  const double seconds = cases[0].at("median_seconds").number();
  const auto closely = boost::test_tools::tolerance(1e-4);
  BOOST_TEST(cases[0].at("speedup").number() == built_in.at("median_seconds").number() / seconds, closely);
  BOOST_TEST(cases[0].at("share_of_limit").number() == cases[0].at("limit_seconds").number() / seconds,
             closely);
  BOOST_TEST(contains(call(command).out, "| " + std::string(built_in.at("kernel").string())));
}

BOOST_AUTO_TEST_CASE(the_guides_code_is_the_examples) {
  std::string sources;
  for (const fs::directory_entry& file : fs::directory_iterator(fast_linear("source")))
    sources += content_of(file.path());
  const std::string guide = content_of(CKERNEL_GUIDE);
  constexpr std::string_view opening = "```c\n";
  int blocks = 0;
  for (size_t at = 0; (at = guide.find(opening, at)) != std::string::npos; ++blocks) {
    at += opening.size();
    const std::string block = guide.substr(at, guide.find("```", at) - at);
    BOOST_TEST(sources.find(block) != std::string::npos, "no source has\n" << block);
  }
  BOOST_TEST(blocks > 0);
}

}  // namespace
}  // namespace ck::test
