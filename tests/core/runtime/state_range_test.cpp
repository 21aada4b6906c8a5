// Keys and values that an fp16 cache cannot hold.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "edited_models.hpp"
#include "formats/safetensors.hpp"
#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"

namespace ck::test {
namespace {

/// Another source's weights, with those whose names end in a key times a power of two.
class ScaledWeights : public WeightSource {
 public:
  ScaledWeights(std::shared_ptr<const WeightSource> source, ByName<float> factors)
      : source_(std::move(source)), factors_(std::move(factors)) {}

  void check(const Buffer& weight, const Shape& shape) const override { source_->check(weight, shape); }
  RowReader open(const Buffer& weight, const Shape& shape) const override {
    RowReader read = source_->open(weight, shape);
    const auto factor =
        std::ranges::find_if(factors_, [&](const auto& entry) { return weight.name.ends_with(entry.first); });
    if (factor == factors_.end()) return read;
    return [=, dtype = weight.dtype](int64_t first_row, int64_t rows, std::byte* out) {
      read(first_row, rows, out);
      std::vector<float> values(rows * element_count(shape) / shape[0]);
      convert(dtype, out, DType::fp32, values.data(), std::ssize(values));
      for (float& value : values) value *= factor->second;
      convert(DType::fp32, values.data(), dtype, out, std::ssize(values));
    };
  }

 private:
  std::shared_ptr<const WeightSource> source_;
  ByName<float> factors_;
};

bool has_wide_cache(Session& session) {
  return std::ranges::all_of(session.plan({}).residents, [](const Resident& resident) {
    return resident.operand.role != Role::state || resident.operand.dtype == DType::fp32;
  });
}

/// One head of attention, whose query, key and value are each looked up by the token.
class LookedUpAttention : public WeightSource {
 public:
  static constexpr int32_t width = 20;
  static constexpr int32_t vocab = 12;
  static constexpr int32_t rare_token = vocab - 1;

  /// The rare token has `value` at `column` of its key or its value. The queries hardly feel that column.
  LookedUpAttention(const std::string& table, int64_t column, float value) {
    std::mt19937 random(1);
    for (const char* name : {"q_table", "k_table", "v_table"}) {
      tables_[name].resize(vocab * width);
      for (float& element : tables_[name]) element = static_cast<float>(random() % 65) / 32 - 1;
    }
    for (int32_t token = 0; token < vocab; ++token) tables_["q_table"][token * width + column] = 0x1p-20F;
    tables_[table][rare_token * width + column] = value;
  }

  static Graph graph() {
    Graph made{
        .dimensions = {{"tokens", 1}, {"context", 200}, {"width", width}, {"vocab", vocab}, {"one", 1}}};
    for (const char* name : {"tokens", "positions"}) {
      add_buffer(made, name, Role::input, {"tokens"});
      buffer_named(made, name).dtype = DType::int32;
    }
    for (const std::string name : {"q", "k", "v"}) {
      add_buffer(made, name + "_table", Role::weight, {"vocab", "width"});
      add_buffer(made, name, Role::activation);
      add_node(made, "embedding", {{"table", name + "_table"}, {"ids", "tokens"}, {"out", name}});
    }
    for (const char* name : {"k_cache", "v_cache"}) {
      add_buffer(made, name, Role::state, {"one", "context", "width"});
      buffer_named(made, name).dtype = DType::fp16;
    }
    add_buffer(made, "logits", Role::output);
    std::vector<Binding> bindings{{"out", "logits"}};
    for (const char* name : {"q", "k", "v", "positions", "k_cache", "v_cache"})
      bindings.push_back({name, name});
    add_node(made, "attention", bindings, {{"head_dim", int64_t{width}}, {"scale", 1.0}});
    return made;
  }

  void check(const Buffer& /*weight*/, const Shape& /*shape*/) const override {}
  RowReader open(const Buffer& weight, const Shape& /*shape*/) const override {
    return [table = tables_.at(weight.name).data()](int64_t first_row, int64_t rows, std::byte* out) {
      std::copy_n(table + first_row * width, rows * width, reinterpret_cast<float*>(out));
    };
  }

  /// How far the logits of the last token are from those in float64: the worst of their relative errors.
  double error_of(std::span<const float> logits, std::span<const int32_t> tokens) const {
    const auto at = [&](const char* table, int32_t token, int32_t column) -> double {
      return tables_.at(table)[token * width + column];
    };
    std::vector<double> sums(width);
    double total = 0;
    for (const int32_t token : tokens) {
      double score = 0;
      for (int32_t d = 0; d < width; ++d) score += at("q_table", tokens.back(), d) * at("k_table", token, d);
      total += std::exp(score);
      for (int32_t d = 0; d < width; ++d) sums[d] += std::exp(score) * at("v_table", token, d);
    }
    double worst = 0;
    for (int32_t d = 0; d < width; ++d) {
      const double error =
          std::abs(logits.last(width)[d] - sums[d] / total) / (1 + std::abs(sums[d] / total));
      worst = std::max(worst, std::isnan(error) ? HUGE_VAL : error);
    }
    return worst;
  }

 private:
  ByName<std::vector<float>> tables_;
};

std::vector<int32_t> usual_tokens(size_t count, std::mt19937& random) {
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % LookedUpAttention::rare_token);
  return tokens;
}

std::vector<float> evaluate_at(Session& session, const std::vector<int32_t>& tokens, int32_t position) {
  const auto tensor = [](const std::vector<int32_t>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return Tensor{DType::int32, {std::ssize(values)}, {bytes.begin(), bytes.end()}};
  };
  std::vector<int32_t> positions(tokens.size());
  std::iota(positions.begin(), positions.end(), position);
  return floats_of(
      session.evaluate({{"tokens", tensor(tokens)}, {"positions", tensor(positions)}}).at("logits"));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(state_range)

// The factors cancel, so the logits are still those that transformers gave.
BOOST_AUTO_TEST_CASE(rescaled_models_give_their_logits) {
  const auto check = [](const fs::path& model_path, const fs::path& folder, std::optional<DType> dtype,
                        const char* up, const char* down, float factor) {
    const ByName<Tensor> reference = read_tensors(folder / "expected.safetensors");
    const std::span<const float> expected = values_of<float>(reference.at("logits"));
    for (const std::string& backend : usable_backends()) {
      Model model = open_model(model_path, {.dtype = dtype});
      const ByName<float> factors{{up, factor}, {down, 1 / factor}};
      Engine engine(std::move(model.graph), std::make_shared<ScaledWeights>(model.weights, factors),
                    select_backends(backend));
      Sequence sequence(engine, {.threads = 2, .chunk = 17});
      const std::vector<float> actual = all_logits(sequence, values_of<int32_t>(reference.at("prompt")));
      BOOST_TEST_CONTEXT(model_path << " on " << backend << ", " << up << " times " << factor) {
        BOOST_TEST(relative_rms(std::span(actual).last(expected.size()), expected) < 20 * 0x1p-8);
        BOOST_TEST(has_wide_cache(sequence.session()) == (factor != 1));
      }
    }
  };
  const fs::path llama = fixture("models/llama");
  const fs::path gguf = fixture("gguf/models/qwen3");
  for (const float factor : {1.0F, 0x1p20F, 0x1p-30F}) {
    check(llama, llama, DType::bf16, ".k.weight", ".q.weight", factor);
    check(llama, llama, DType::bf16, ".v.weight", ".attention_out.weight", factor);
    check(gguf / "model.gguf", gguf, std::nullopt, ".k_norm.weight", ".q_norm.weight", factor);
  }
}

// A key of minus infinity would give finite logits, as if its token were not there.
BOOST_AUTO_TEST_CASE(one_element_of_any_token_is_noticed) {
  std::mt19937 random(2);
  for (const std::string& backend : usable_backends()) {
    for (int round = 0; round < 24; ++round) {
      const auto model = std::make_shared<LookedUpAttention>(round % 2 == 0 ? "k_table" : "v_table",
                                                             random() % LookedUpAttention::width,
                                                             round % 4 < 2 ? -65520.0F : 3e6F);
      Engine engine(LookedUpAttention::graph(), model, select_backends(backend));
      Sequence sequence(engine, {.threads = 1 + round % 3, .chunk = round % 5 == 0 ? 1 : 7 * round});
      sequence.feed(usual_tokens(50, random));
      sequence.rewind(static_cast<int64_t>(random() % 50));
      BOOST_TEST(!has_wide_cache(sequence.session()));
      std::vector<int32_t> more = usual_tokens(1 + random() % 140, random);
      more[random() % more.size()] = LookedUpAttention::rare_token;
      for (const std::vector<int32_t>& tokens : {more, usual_tokens(1, random)}) {
        const std::span<const float> logits = sequence.feed(tokens);
        BOOST_TEST(model->error_of(logits, sequence.history()) < 1e-4, backend << " in round " << round);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(one_job_widens_the_cache_for_all) {
  const auto model = std::make_shared<LookedUpAttention>("v_table", 3, 3e6F);
  Engine engine(LookedUpAttention::graph(), model, select_backends());
  Scheduler scheduler(engine, {.parallel = 3, .chunk = 40});
  std::mt19937 random(3);
  std::vector<std::shared_ptr<ScriptedJob>> jobs(5);
  for (auto& job : jobs) job = submit(scheduler, usual_tokens(150, random), 100);
  jobs[1]->script[120] = LookedUpAttention::rare_token;
  run_all(scheduler);
  BOOST_TEST(has_wide_cache(scheduler.session()));
  for (const auto& job : jobs) {
    BOOST_TEST(job->is_done());
    BOOST_TEST(model->error_of(job->logits, job->script) < 1e-4);
  }
}

BOOST_AUTO_TEST_CASE(recurrent_state_and_its_snapshots_are_made_again_with_it) {
  struct WithTaps : LookedUpAttention {
    using LookedUpAttention::LookedUpAttention;
    RowReader open(const Buffer& weight, const Shape& shape) const override {
      return weight.name == "taps" ? taps.open(weight, shape) : LookedUpAttention::open(weight, shape);
    }
    RandomWeights taps{1};
  };
  const auto model = std::make_shared<WithTaps>("v_table", 3, 3e6F);
  const Graph graph = with_convolution(LookedUpAttention::graph());
  Engine engine(graph, model, select_backends());
  Engine wide(with_kv_dtype(graph, DType::fp32, OpRegistry()), model, select_backends());
  Sequence alone(wide, {});
  std::mt19937 random(3);
  std::vector<int32_t> script = usual_tokens(150, random);
  script[120] = LookedUpAttention::rare_token;

  Scheduler scheduler(engine, {.parallel = 2, .chunk = 40});
  const std::array jobs{submit(scheduler, script, 100), submit(scheduler, script, 90),
                        submit(scheduler, script, 110)};
  jobs[0]->guesses.emplace(1);
  run_all(scheduler);
  BOOST_TEST(has_wide_cache(scheduler.session()));
  // Until the rare token, keys and values are exact in fp16.
  for (const auto& job : jobs) BOOST_TEST((job->is_done() && has_the_bits_of(alone, *job)));

  Sequence sequence(engine, {.snapshot_bytes = std::nullopt});
  sequence.feed(std::span(script).first(100));
  sequence.feed(std::span(script).subspan(100));
  sequence.rewind(99);
  alone.rewind(99);
  BOOST_TEST(
      std::ranges::equal(sequence.feed(std::span(script).first(3)), alone.feed(std::span(script).first(3))));
}

BOOST_AUTO_TEST_CASE(the_largest_fp16_number_leaves_the_cache_narrow) {
  const auto model = std::make_shared<LookedUpAttention>("v_table", 3, 65504);
  Engine engine(LookedUpAttention::graph(), model, select_backends("scalar"));
  Sequence sequence(engine, {});
  const std::vector tokens{1, LookedUpAttention::rare_token, 2};
  BOOST_TEST(model->error_of(sequence.feed(tokens), tokens) < 1e-4);
  BOOST_TEST(!has_wide_cache(sequence.session()));
}

BOOST_AUTO_TEST_CASE(runs_on_named_tensors_are_repeated_too) {
  constexpr int32_t rare = LookedUpAttention::rare_token;
  const auto model = std::make_shared<LookedUpAttention>("k_table", 0, -1e6F);
  Engine engine(LookedUpAttention::graph(), model, select_backends());
  Session session(engine, 2);
  evaluate_at(session, {9, 9}, 0);
  evaluate_at(session, {1, 2, 3}, 0);
  evaluate_at(session, {4}, 3);
  evaluate_at(session, {5, 6}, 2);
  BOOST_TEST(model->error_of(evaluate_at(session, {rare, 7}, 4), std::vector{1, 2, 5, 6, rare, 7}) < 1e-4);
  BOOST_TEST(model->error_of(evaluate_at(session, {8}, 6), std::vector{1, 2, 5, 6, rare, 7, 8}) < 1e-4);

  Session skipping(engine, 1);
  evaluate_at(skipping, {1, 2}, 0);
  BOOST_TEST(fails_with("start again from position 0", [&] { evaluate_at(skipping, {rare}, 5); }));
  BOOST_TEST(model->error_of(evaluate_at(skipping, {rare, 3}, 0), std::vector{rare, 3}) < 1e-4);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
