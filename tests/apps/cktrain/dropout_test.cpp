#include <cmath>
#include <csignal>

#include "cktrain/training.hpp"

namespace ck::test {
namespace {

/// Its config asks for all three of GPT-2's rates.
struct WithDropout : Training {
  WithDropout() { model = fixture("models/gpt2"); }

  /// Each step takes all the records, and hardly changes the model.
  std::vector<double> losses(const Words& more) const {
    fs::remove_all(path() / "out");
    train("out", Words{"--steps=2", "--lr=1e-30", "--dtype=fp32", "--threads=1", "--no-shuffle"} + more);
    std::vector<double> list;
    for (const std::string& line : metrics("out"))
      list.push_back(Json::parse(line + R"("seconds": 0})", "metrics").at("loss").number());
    return list;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_dropout, WithDropout)

BOOST_AUTO_TEST_CASE(masks_follow_the_seed_and_the_step_but_not_the_batches) {
  const auto differ = [](double a, double b) { return std::abs(a / b - 1) > 1e-5; };
  const std::vector<double> usual = losses({"--batch=13"});
  const std::vector<double> without = losses({"--batch=13", "--dropout=0"});
  BOOST_TEST(!differ(without[0], without[1]));
  BOOST_TEST(differ(usual[0], without[0]));
  BOOST_TEST(differ(usual[0], usual[1]));
  BOOST_TEST(differ(usual[0], losses({"--batch=13", "--seed=1"})[0]));
  BOOST_TEST(!differ(usual[1], losses({"--batch=1", "--accumulate=13"})[1]));
  BOOST_TEST(usual == losses({"--batch=13", "--dropout=0.1"}));
}

BOOST_AUTO_TEST_CASE(a_resumed_run_keeps_its_bits_and_its_rates) {
  const Words usual{slow_backend, "--steps=40", "--batch=2", "--lora=2", "--lora-dropout=0.25"};
  train("unbroken", usual + Words{"--threads=1"});
  const Outcome stopped = run_and_signal(command("out", usual), SIGINT, [&] {
    std::error_code absent;
    return fs::file_size(path() / "out/metrics.jsonl", absent) > 300 && !absent;
  });
  BOOST_TEST_REQUIRE(stopped.code == 130);
  BOOST_TEST(contains(stopped.err, "resid_pdrop 0.1, lora_dropout 0.25."));
  BOOST_TEST(exits_with(1, "--dropout is 0 here", command("out", usual + Words{"--resume", "--dropout=0"})));
  train("out", usual + Words{"--resume", "--recompute", "--threads=2"});
  BOOST_TEST(same_runs("out", "unbroken", "adapter_model.safetensors"));

  model = path() / "out";
  BOOST_TEST(exits_with(0, "lora_dropout 0.25.", command("further", {"--lora=2", "--steps=1"})));
  BOOST_TEST(Json::load(path() / "further/adapter_config.json").at("lora_dropout").number() == 0.25);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
