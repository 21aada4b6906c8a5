// A run that is resumed with more steps than it had.
#include <cmath>
#include <csignal>
#include <numbers>

#include "cktrain/training.hpp"
#include "support/utf8.hpp"
#include "train/digest.hpp"

namespace ck::test {
namespace {

struct Lengthened : Training {
  std::vector<double> column(const char* out, const char* key) const {
    std::vector<double> values;
    for (const std::string& line : metrics(out))
      values.push_back(Json::parse(line + "\"end\": 0}", "a line").at(key).number());
    return values;
  }

  /// As the release that wrote format 1 left a finished run.
  void drop_the_moments() const {
    const std::string stored = bytes("out/cktrain.checkpoint");
    const size_t begin = stored.find('\n') + 1;
    std::string state = stored.substr(begin, stored.find('\n', begin) - begin);
    for (const char* later :
         {R"("format":2,"first_format":2,)", R"("--dropout":"",)", R"("--lora-dropout":"0",)"})
      state = utf8::replace_all(state, later, "");
    write("out/cktrain.checkpoint",
          fmt::format("cktrain checkpoint 1\n{}\n{}\n", state, Digest().add(state).hex()));
  }

  const Words constant{"--batch=3", "--lr=0.003", "--min-lr=0.003", "--warmup=2", "--resume"};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_longer, Lengthened)

BOOST_AUTO_TEST_CASE(at_a_constant_rate_more_steps_give_the_bits_of_all_at_once) {
  for (const bool lora : {false, true}) {
    const Words words = constant + (lora ? Words{"--lora=2"} : Words{});
    const Words merge = lora ? Words{"--merge"} : Words{};
    train("at_once", words + merge + Words{"--epochs=6"});
    train("out", words + merge + Words{"--steps=3"});
    train("out", words + Words{"--steps=7"});
    BOOST_TEST(exits_with(0, "resumed after step 7", command("out", words + Words{"--epochs=6"})));
    BOOST_TEST(same_runs("out", "at_once", lora ? "adapter_model.safetensors" : "model.safetensors"));
    if (lora) BOOST_TEST(same_runs("out", "at_once", "merged/model.safetensors"));
    BOOST_TEST(exits_with(0, "has finished already", command("out", words + Words{"--epochs=6"})));
    BOOST_TEST(exits_with(1, "--steps is 7 here, but 30", command("out", words + Words{"--steps=7"})));
    BOOST_TEST(exits_with(1, "--seed is 1 here", command("out", words + Words{"--steps=40", "--seed=1"})));
    for (const char* folder : {"out", "at_once"}) fs::remove_all(path() / folder);
  }
}

BOOST_AUTO_TEST_CASE(the_rate_rises_to_the_longer_runs_curve_and_an_interruption_loses_nothing) {
  const Words usual{slow_backend, "--batch=2", "--lr=0.01", "--resume"};
  const Words longer = usual + Words{"--steps=120"};
  for (const char* folder : {"out", "unbroken"}) train(folder, usual + Words{"--steps=20"});
  const std::string first_result = bytes("out/model.safetensors");
  train("unbroken", longer);
  const std::vector<double> rates = column("unbroken", "learning_rate");
  BOOST_REQUIRE(rates.size() == 120);
  for (int step = 20; step < 120; ++step) {
    // The warm-up stays one step, and the rise takes 5 of the 100 new ones.
    const double curve = 0.005 * (1 + std::cos(std::numbers::pi * (step - 1) / 119));
    BOOST_TEST(std::abs(rates[step] - curve * std::min(1.0, (step - 20) / 5.0)) < 1e-8);
  }

  for (const auto& [signal, steps] : {std::pair(SIGKILL, 21U), {SIGINT, 22U}, {SIGKILL, 40U}}) {
    const auto is_due = [&, least = steps] { return metrics("out").size() > least; };
    BOOST_TEST(run_and_signal(command("out", longer), signal, is_due).code == 128 + signal);
    BOOST_TEST((bytes("out/model.safetensors") == first_result));
  }
  train("out", longer);
  BOOST_TEST(same_runs("out", "unbroken"));
}

BOOST_AUTO_TEST_CASE(an_unfinished_run_of_format_1_is_made_longer) {
  fs::copy(fixture("checkpoint_1"), path(),
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  model = path() / "model";
  train("run", {"--steps=240", "--batch=2", "--lr=0.01", "--resume"});
  const std::vector<double> rates = column("run", "learning_rate");
  BOOST_REQUIRE(rates.size() == 240);
  BOOST_TEST(std::abs(rates[40] - 0.005 * (1 + std::cos(std::numbers::pi * 37 / 76))) < 1e-8);
  BOOST_TEST(std::abs(rates[50] - 0.005 * (1 + std::cos(std::numbers::pi * 47 / 237))) < 1e-8);
  BOOST_TEST(contains(bytes("run/cktrain.checkpoint"), R"("batch_tokens":13,)"));
}

// Each step takes all the records, so going on with new moments is what a new run on the result does.
BOOST_AUTO_TEST_CASE(a_finished_run_of_format_1_goes_on_from_its_result_with_new_moments) {
  const std::string base = model;
  for (const bool lora : {false, true}) {
    const Words words = Words{"--batch=13", "--no-shuffle", "--lr=0.003", "--min-lr=0.003", "--dtype=fp32"} +
                        (lora ? Words{"--lora=2"} : Words{});
    const fs::path result = lora ? "adapter_model.safetensors" : "model.safetensors";
    train("out", words + Words{"--steps=3"});
    model = path() / "out";
    train("anew", words + Words{"--steps=2"});
    model = base;
    drop_the_moments();
    BOOST_TEST(exits_with(0, "has finished already", command("out", words + Words{"--steps=3", "--resume"})));
    BOOST_TEST(
        exits_with(0, "start again from zero", command("out", words + Words{"--steps=4", "--resume"})));
    train("out", words + Words{"--steps=5", "--resume"});
    BOOST_TEST(distance("out" / result, "anew" / result) < 1e-5);
    for (const char* folder : {"out", "anew"}) fs::remove_all(path() / folder);
  }
}

BOOST_AUTO_TEST_CASE(a_run_of_format_1_over_an_adapter_of_its_rank_keeps_its_own_adapter) {
  train("first", {"--lora=2", "--lora-alpha=7", "--lr=0.01", "--steps=2"});
  model = path() / "first";
  // Today it takes another alpha to begin such a run. 4 is also the default.
  train("out", constant + Words{"--lora=2", "--lora-alpha=4", "--steps=3"});
  const Words same = constant + Words{"--lora=2", "--steps=3", "--merge"};
  BOOST_TEST(exits_with(1, "config or weights differ", command("out", same)));

  const std::string merged = bytes("out/merged/model.safetensors");
  fs::remove_all(path() / "out/merged");
  drop_the_moments();
  BOOST_TEST(exits_with(0, "has finished already", command("out", same)));
  BOOST_TEST((bytes("out/merged/model.safetensors") == merged));
  train("out", constant + Words{"--lora=2", "--steps=4"});
  BOOST_TEST(contains(bytes("out/adapter_config.json"), R"("base_model_name_or_path": null)"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
