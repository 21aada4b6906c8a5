// Large tables, which stay in their files.
#include <algorithm>
#include <array>
#include <fstream>
#include <random>

#include "edited_models.hpp"
#include "formats/safetensors.hpp"
#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "models/models.hpp"
#include "ops/tables.hpp"
#include "runtime/session.hpp"

namespace ck::test {
namespace {

constexpr int64_t table_columns = 2080;
constexpr int64_t table_rows = 8000;
constexpr int64_t first_shard_rows = 3001;
constexpr std::array<int32_t, 5> wanted_rows{first_shard_rows, 0, table_rows - 1, first_shard_rows - 1, 0};

std::vector<float> values_of_row(int64_t row) {
  std::mt19937 random(row);
  std::vector<float> values(table_columns);
  for (float& value : values) value = static_cast<float>(random() % 255) - 127;
  return values;
}

/// Two shards of bf16, of which only the wanted rows are not zeros.
std::shared_ptr<const StoredTensors> write_shards(const fs::path& file) {
  ByName<StreamedTensor> shards;
  for (const int64_t first : {int64_t{0}, first_shard_rows}) {
    const int64_t rows = first == 0 ? first_shard_rows : table_rows - first;
    shards[first == 0 ? "shard_0" : "shard_1"] = {
        DType::bf16, {rows, table_columns}, [=](const ByteSink& sink) {
          const std::vector<std::byte> zeros(byte_size(DType::bf16, table_columns));
          for (int64_t row = first; row < first + rows; ++row) {
            const bool is_wanted = std::ranges::count(wanted_rows, row) != 0;
            sink(is_wanted ? tensor_of(values_of_row(row), {table_columns}, DType::bf16).bytes : zeros);
          }
        }};
  }
  shards["taps"] = {DType::fp32, {table_columns, 4}, [](const ByteSink& sink) {
                      for (int64_t row = 0; row < 4; ++row)
                        sink(tensor_of(values_of_row(row), {table_columns}, DType::fp32).bytes);
                    }};
  stream_tensors(file, shards);
  return std::make_shared<StoredTensors>(file, list_safetensors(file));
}

Graph lookup_graph(DType dtype) {
  Graph graph{.dimensions = {{"tokens", 1}, {"rows", table_rows}, {"width", table_columns}}};
  add_buffer(graph, "ids", Role::input, {"tokens"});
  buffer_named(graph, "ids").dtype = DType::int32;
  add_buffer(graph, "table", Role::weight, {"rows", "width"});
  buffer_named(graph, "table").dtype = dtype;
  buffer_named(graph, "table").source = Source{.tensor = "shard_{}", .pieces = 2};
  add_buffer(graph, "x", Role::output);
  add_node(graph, "embedding", {{"table", "table"}, {"ids", "ids"}, {"out", "x"}});
  return graph;
}

std::vector<float> look_up(Session& session) {
  const auto ids = std::as_bytes(std::span(wanted_rows));
  const Tensor input{DType::int32, {std::ssize(wanted_rows)}, {ids.begin(), ids.end()}};
  return floats_of(session.evaluate({{"ids", input}}).at("x"));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(unloaded_tables)

BOOST_AUTO_TEST_CASE(rows_come_from_the_file_and_take_no_memory) {
  const TempDir dir;
  const auto shards = write_shards(dir.path() / "w");
  for (const DType dtype : {DType::fp32, DType::bf16, DType::q8_0}) {
    std::vector<float> expected;
    for (const int32_t row : wanted_rows) {
      for (const float value : floats_of(tensor_of(values_of_row(row), {table_columns}, dtype)))
        expected.push_back(value);
    }
    for (const std::string& backend : usable_backends()) {
      const auto engine = engine_for({.graph = lookup_graph(dtype), .weights = shards}, backend);
      Session session(*engine, 2);
      BOOST_TEST(engine->weights().missing_bytes(session.plan({Mode::prefill})) == 0, backend);
      BOOST_TEST((look_up(session) == expected), backend);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_file_that_changes_is_an_error_and_one_that_is_renamed_over_is_not) {
  const TempDir dir;
  const fs::path file = dir.path() / "w";
  const auto after = [&](const auto& change) {
    const auto engine =
        engine_for({.graph = lookup_graph(DType::bf16), .weights = write_shards(file)}, "auto");
    Session session(*engine, 1);
    const std::vector<float> before = look_up(session);
    change();
    BOOST_TEST((look_up(session) == before));
  };
  after([&] { write_tensors(file, {}); });
  BOOST_TEST(fails_with("the file ends early", [&] { after([&] { fs::resize_file(file, 1000); }); }));
  const auto overwrite = [&] {
    const fs::file_time_type written = fs::last_write_time(file);
    std::fstream(file, std::ios::in | std::ios::out).seekp(1000) << "other weights";
    fs::last_write_time(file, written + std::chrono::seconds(1));  // The clock may not have ticked.
  };
  BOOST_TEST(fails_with("has changed since it was opened", [&] { after(overwrite); }));
}

BOOST_AUTO_TEST_CASE(a_step_that_could_not_read_one_leaves_no_trace_in_recurrent_state) {
  const TempDir dir;
  const fs::path file = dir.path() / "w";
  Graph graph = lookup_graph(DType::bf16);
  graph.dimensions["context"] = 200;
  buffer_named(graph, "ids").name = "tokens";
  buffer_named(graph, "x").name = "logits";
  graph.nodes[0].bindings = {{"table", "table"}, {"ids", "tokens"}, {"out", "logits"}};
  add_row_input(graph, "positions");
  graph = with_convolution(std::move(graph));
  buffer_named(graph, "taps").source = Source{.tensor = "taps"};
  const auto engine = engine_for({.graph = graph, .weights = write_shards(file)}, "auto");
  std::vector<int32_t> text(60);
  for (size_t i = 0; i < text.size(); ++i) text[i] = wanted_rows[i % 3];

  Sequence sequence(*engine, {.snapshot_bytes = std::nullopt});
  sequence.feed(text);
  const fs::file_time_type written = fs::last_write_time(file);
  fs::last_write_time(file, written + std::chrono::seconds(1));
  BOOST_TEST(fails_with("has changed", [&] { sequence.step(std::span(text).first(1)); }));
  fs::last_write_time(file, written);
  const std::span<const float> logits = sequence.feed(std::span(text).first(5));
  Sequence fresh(*engine, {});
  BOOST_TEST(std::ranges::equal(logits, fresh.feed(sequence.history())));
}

BOOST_AUTO_TEST_CASE(a_table_is_quantised_only_if_it_is_small_or_read_whole) {
  const auto dtype_of_table = [](Graph graph) {
    set_dtype_of_loaded_weights(graph, DType::q8_0);
    return buffer_named(graph, "table").dtype;
  };
  Graph graph = lookup_graph(DType::bf16);
  BOOST_TEST((dtype_of_table(graph) == DType::bf16));
  Graph small = graph;
  small.dimensions["rows"] = 100;
  BOOST_TEST((dtype_of_table(small) == DType::q8_0));
  add_buffer(graph, "scores", Role::output, {"tokens", "rows"});
  add_node(graph, "linear", {{"input", "x"}, {"weight", "table"}, {"out", "scores"}});
  BOOST_TEST((dtype_of_table(graph) == DType::q8_0));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
