#include "plan/paging.hpp"

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "ops/validate.hpp"
#include "plan/plan.hpp"

namespace ck::test {
namespace {

/// One attention layer for each window.
Graph layers_with(const std::vector<int64_t>& windows) {
  Graph graph{.dimensions = {{"tokens", 3}, {"context", 300}, {"heads", 1}, {"width", 8}, {"pages", 5}}};
  add_buffer(graph, "positions", Role::input, {"tokens"});
  graph.buffers.back().dtype = DType::int32;
  add_buffer(graph, "x", Role::input, {"tokens", "width"});
  for (std::string x = "x"; const int64_t window : windows) {
    const std::string y = x + "'";
    add_buffer(graph, y, Role::output, {"tokens", "width"});
    for (const char* cache : {"k", "v"})
      add_buffer(graph, cache + y, Role::state, {"heads", "context", "width"});
    add_node(graph, "attention",
             {{"q", x},
              {"k", x},
              {"v", x},
              {"positions", "positions"},
              {"k_cache", "k" + y},
              {"v_cache", "v" + y},
              {"out", y}},
             {{"head_dim", int64_t{8}}, {"window", window}});
    x = y;
  }
  return graph;
}

/// After one layer, two that read its cache, and the last row of their result.
Graph sharing_layers() {
  Graph graph = layers_with({16});
  graph.dimensions["output_tokens"] = 1;
  buffer_named(graph, "x'").role = Role::activation;
  for (const auto& [q, out] : {std::pair{"x'", "second"}, std::pair{"second", "third"}}) {
    add_buffer(graph, out, Role::activation);
    add_node(graph, "shared_attention",
             {{"q", q}, {"positions", "positions"}, {"k_cache", "kx'"}, {"v_cache", "vx'"}, {"out", out}},
             graph.nodes[0].attrs);
  }
  add_buffer(graph, "last", Role::output, {"output_tokens", "width"});
  add_node(graph, "last_rows", {{"input", "third"}, {"out", "last"}});
  return graph;
}

/// The scalar backend, and above it a copy of its kernels for these ops, without their flags.
BackendSet with_plugin_for(const std::vector<std::string>& ops) {
  BackendSet set = select_backends("scalar", true);
  Backend plugin{.name = "plugin"};
  for (ck_kernel kernel : set.preferred->kernels) {
    kernel.flags = 0;
    if (std::ranges::count(ops, kernel.op) != 0) plugin.kernels.push_back(kernel);
  }
  set.preferred = set.backends.emplace_back(std::make_shared<Backend>(plugin));
  return set;
}

std::optional<PagedGraph> paged_on(const Graph& graph, const std::vector<std::string>& plugin_ops = {}) {
  const OpRegistry ops;
  validate(graph, ops);
  return paged_form(graph, ops, KernelTable(with_plugin_for(plugin_ops)));
}

BOOST_AUTO_TEST_SUITE(paging)

BOOST_AUTO_TEST_CASE(each_window_gets_its_own_table_and_pools) {
  PagedGraph paged = paged_on(layers_with({0, 16, 0})).value();
  BOOST_REQUIRE(paged.groups.size() == 2);
  BOOST_TEST(paged.groups[0].pools.size() == 4U);
  BOOST_TEST(paged.groups[1].window == 16);
  BOOST_TEST(paged.graph.dimensions.at("pages") == 5);
  paged.graph.dimensions.at(paged.groups[1].page_count) = 7;
  paged.graph.dimensions.at(paged.sequence_count) = 4;
  validate(paged.graph, OpRegistry());
  const auto shape_of = [&](const std::string& name) {
    return paged.graph.shape_of(BufferIndex(paged.graph).at(name));
  };
  BOOST_TEST(shape_of(paged.groups[0].pools[0]) == (Shape{3, 1, 128, 8}));
  BOOST_TEST(shape_of(paged.groups[1].pools[1]) == (Shape{7, 1, 128, 8}));
  BOOST_TEST(shape_of(paged.groups[1].table) == (Shape{4, 3}));
  BOOST_TEST(paged.graph.nodes[1].bound("page_table") == paged.groups[1].table);
}

BOOST_AUTO_TEST_CASE(a_better_dense_kernel_is_not_bypassed) {
  BOOST_TEST(!paged_on(layers_with({0}), {"attention"}));
  BOOST_TEST(paged_on(layers_with({0}), {"attention", "paged_attention"}).has_value());
}

BOOST_AUTO_TEST_CASE(a_node_that_mixes_rows_keeps_the_graph_dense) {
  Graph graph = layers_with({0});
  add_buffer(graph, "mixed", Role::output, {"tokens", "width"});
  add_node(graph, "packed_attention",
           {{"q", "x"}, {"k", "x"}, {"v", "x"}, {"positions", "positions"}, {"out", "mixed"}},
           {{"head_dim", int64_t{8}}});
  BOOST_TEST(!paged_on(graph));
}

BOOST_AUTO_TEST_CASE(a_cache_of_two_windows_keeps_the_graph_dense) {
  Graph graph = layers_with({0, 16});
  graph.nodes[1].bindings[4] = graph.nodes[0].bindings[4];
  BOOST_TEST(!paged_on(graph));
}

BOOST_AUTO_TEST_CASE(plans_can_be_held_to_batch_invariant_kernels) {
  const OpRegistry ops;
  for (const bool only : {false, true}) {
    BackendSet set = with_plugin_for({"attention"});
    set.only_batch_invariant = only;
    const KernelTable kernels(set);
    BOOST_TEST(make_plan(layers_with({0}), ops, kernels, {}).graph.nodes[0].kernel ==
               (only ? "scalar.attention" : "plugin.attention"));
  }
}

BOOST_AUTO_TEST_CASE(layers_that_share_a_pool_compute_only_the_rows_that_are_used) {
  const PagedGraph paged = paged_on(sharing_layers()).value();
  BOOST_REQUIRE(paged.groups.size() == 1);
  BOOST_TEST(paged.groups[0].pools.size() == 2U);
  const OpRegistry ops;
  const KernelTable kernels(with_plugin_for({}));
  const auto rows_of_nodes = [&](bool outputs) {
    std::string rows;
    for (const PlannedNode& planned : make_plan(paged.graph, ops, kernels, {{.outputs = outputs}}).nodes)
      rows += fmt::format("{} {}, ", planned.op.spec->name, planned.op.loop_extents()[0]);
    return rows;
  };
  BOOST_TEST(
      rows_of_nodes(true) ==
      "paged_attention 3, last_rows 1, paged_shared_attention 1, paged_shared_attention 1, last_rows 1, ");
  BOOST_TEST(rows_of_nodes(false) == "paged_attention 3, ");
}

BOOST_AUTO_TEST_CASE(a_reader_with_another_window_keeps_the_graph_dense) {
  Graph graph = sharing_layers();
  node_named(graph, "third").attrs["window"] = int64_t{0};
  BOOST_TEST(!paged_on(graph));
}

BOOST_AUTO_TEST_CASE(a_cache_is_not_read_before_it_is_stored) {
  Graph graph = sharing_layers();
  rebind(graph, "second", "q", "x");
  std::swap(graph.nodes[0], graph.nodes[1]);
  BOOST_TEST(fails_with("node 'second': it reads buffer 'kx'' before node 'x'' has updated it",
                        [&] { paged_on(graph); }));
}

BOOST_AUTO_TEST_CASE(a_plugins_cache_is_read_only_if_its_layout_is_known) {
  const OpRegistry ops;
  BackendSet set = with_plugin_for({"attention"});
  BOOST_TEST(!paged_form(sharing_layers(), ops, KernelTable(set)));
  BOOST_TEST(make_plan(sharing_layers(), ops, KernelTable(set), {}).graph.nodes[2].kernel ==
             "scalar.shared_attention");

  Backend plugin = *set.preferred;
  plugin.kernels[0].plan = [](const ck_host* /*host*/, const ck_node* /*node*/,
                              ck_kernel_plan* plan) -> const char* {
    static constexpr ck_layout own{sizeof(ck_layout), "own",
                                   [](const ck_tensor* /*tensor*/) { return size_t{64}; }};
    plan->layouts[CK_ATTENTION_K_CACHE] = &own;
    return nullptr;
  };
  set.preferred = set.backends.back() = std::make_shared<Backend>(plugin);
  BOOST_TEST(fails_with("'kx'' is kept in another kernel's layout",
                        [&] { make_plan(sharing_layers(), ops, KernelTable(set), {}); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace ck::test
