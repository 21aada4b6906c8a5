// A model with recurrent state, through the C API and through ckrun.
#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include "handles.hpp"
#include "helpers/command.hpp"
#include "support/json.hpp"

namespace ck::test {
namespace {

/// As Qwen3.5's, its template opens the reasoning, and leaves it out of earlier turns.
struct ThinkingHybrid {
  ThinkingHybrid() {
    folder.write("config.json", R"({"model_type": "qwen3_5_text", "vocab_size": 482, "hidden_size": 32,
        "intermediate_size": 32, "num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"],
        "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16, "linear_num_key_heads": 1,
        "linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8})");
    folder.write("chat_template.jinja",
                 "{% for m in messages %}{{ m.role }}\n{{ m.content.split('</think>')[-1] }}<|eot_id|>"
                 "{% endfor %}assistant\n<think>\n");
    fs::copy(fixture("tokenizers/llama3/tokenizer.json"), folder.path());
    model = new_model(open_graph(folder.path(), CK_OPEN_RANDOM_WEIGHTS), new_registry("scalar").get());
  }

  static std::string turn(bool is_second) {
    return fmt::format(
        R"({{"max_tokens": 20, "messages": [{{"role": "user", "content": "{}"}}{}]}})",
        "Why is the sky blue by day, red in the evening, and black at night? Say it in a few words.",
        is_second ? R"(, {"role": "assistant", "content": "Hm.</think>Air."}, )"
                    R"({"role": "user", "content": "Sure?"})"
                  : "");
  }

  std::vector<Json> batch_results(int64_t snapshot_bytes) const {
    const ck_batch_options options{
        .struct_size = sizeof options, .threads = 1, .snapshot_bytes = snapshot_bytes};
    ck_batch* made = nullptr;
    ok(ck_batch_new(model.get(), &options, &made));
    const Owned<ck_batch> batch(made, ck_batch_free);
    std::vector<Json> results;
    for (const std::string& request : {turn(false), turn(true)}) {
      uint64_t number = 0;
      ok(ck_batch_submit(made, request.data(), request.size(), &number));
      const ck_update* const* updates = nullptr;
      size_t count = 0;
      for (size_t open = 1; open > 0;) ok(ck_batch_poll(made, &updates, &count, &open));
      results.push_back(Json::parse(updates[0]->result, "result"));
    }
    return results;
  }

  std::vector<Json> ckrun_results(const std::string& option) const {
    const Outcome outcome =
        run({program("ckrun"), folder.path(), "--random-weights=1", "--backend=scalar", "--parallel=1",
             option, "--requests", folder.write("in.jsonl", turn(false) + "\n" + turn(true) + "\n")});
    std::vector<Json> results;
    std::istringstream lines(outcome.out);
    for (std::string line; std::getline(lines, line);) results.push_back(Json::parse(line, "output"));
    return results;
  }

  TempDir folder;
  Owned<ck_model> model{nullptr, ck_model_free};
};

void check_second_turn(const std::vector<Json>& with_snapshots, const std::vector<Json>& without) {
  const int64_t first_prompt = std::ssize(with_snapshots.at(0).at("prompt_tokens").items());
  BOOST_TEST(first_prompt > 32);
  BOOST_TEST(with_snapshots.at(1).at("cached_tokens").integer() >= first_prompt - 16);
  BOOST_TEST(without.at(1).at("cached_tokens").integer() == 0);
  BOOST_TEST(with_snapshots.at(1).at("tokens").dump() == without.at(1).at("tokens").dump());
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(hybrids, ThinkingHybrid)

BOOST_AUTO_TEST_CASE(a_second_turn_resumes_in_a_batch) {
  check_second_turn(batch_results(0), batch_results(CK_NO_SNAPSHOTS));
  BOOST_TEST(fails_with("snapshot_bytes", [&] { batch_results(-2); }));
}

BOOST_AUTO_TEST_CASE(and_in_ckrun) {
  check_second_turn(ckrun_results("--threads=1"), ckrun_results("--snapshot-mb=0"));
}

BOOST_AUTO_TEST_CASE(a_session_rewinds_to_any_length_and_outlives_a_bad_token) {
  Tokens text(90);
  std::ranges::generate(text, [token = 0]() mutable { return token = (token * 7 + 3) % 480; });
  const auto logits = [](const Owned<ck_session>& session) {
    const float* values = nullptr;
    size_t count = 0;
    ok(ck_session_logits(session.get(), &values, &count));
    return std::vector<float>(values, values + count);
  };
  for (const int64_t snapshot_bytes : {0, int{CK_NO_SNAPSHOTS}}) {
    const ck_session_options options{
        .struct_size = sizeof options, .threads = 1, .snapshot_bytes = snapshot_bytes};
    ck_session* made = nullptr;
    ok(ck_session_new(model.get(), &options, &made));
    const Owned<ck_session> session(made, ck_session_free);
    ok(ck_session_feed(made, text.data(), text.size()));
    Tokens spoilt = text;
    spoilt.back() = 482;
    BOOST_TEST(ck_session_feed(made, spoilt.data(), spoilt.size()) != CK_OK);
    for (const size_t length : {90, 89, 75, 74, 30, 1}) {
      ok(ck_session_rewind(made, length));
      const Owned<ck_session> fresh = new_session(model);
      ok(ck_session_feed(fresh.get(), text.data(), length));
      BOOST_TEST((logits(session) == logits(fresh)), length);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
