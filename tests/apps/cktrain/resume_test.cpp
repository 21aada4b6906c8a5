#include <csignal>

#include "cktrain/training.hpp"
#include "train/digest.hpp"

namespace ck::test {
namespace {

struct Resuming : Training {
  /// Sends the signal once the metrics have passed a size.
  Outcome signal_at(uintmax_t size, int signal, const Words& more) const {
    return run_and_signal(command("out", more), signal, [&] {
      std::error_code absent;
      return fs::file_size(path() / "out/metrics.jsonl", absent) > size && !absent;
    });
  }

  Outcome with_file_limit(int64_t bytes, const Words& more) const {
    return run(Words{"prlimit", "--fsize=" + std::to_string(bytes)} + command("out", more));
  }

  const Words usual{slow_backend,     "--steps=100", "--batch=2",
                    "--accumulate=2", "--lr=0.003",  "--validation-share=0.2"};
  const Words again = usual + Words{"--resume"};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_resume, Resuming)

BOOST_AUTO_TEST_CASE(a_run_that_is_stopped_and_killed_again_and_again_ends_with_the_same_bits) {
  for (const bool lora : {false, true}) {
    const Words kind = lora ? Words{"--lora=2", "--dtype=fp32"} : Words{};
    train("unbroken", usual + kind + Words{"--threads=1"});
    BOOST_TEST(signal_at(0, SIGKILL, usual + kind).code == 128 + SIGKILL);
    BOOST_TEST(signal_at(1000, SIGINT, again + kind + Words{"--threads=3"}).code == 130);
    for (const int size : {3000, 5000, 7000}) {
      BOOST_TEST(signal_at(size, SIGKILL, again + kind + Words{"--checkpoint-every=1"}).code ==
                 128 + SIGKILL);
    }
    train("out", again + kind + Words{"--threads=2", "--recompute"});
    BOOST_TEST(exits_with(0, "has finished already", command("out", again + kind)));
    BOOST_TEST(same_runs("out", "unbroken", lora ? "adapter_model.safetensors" : "model.safetensors"));
    for (const char* folder : {"out", "unbroken"}) fs::remove_all(path() / folder);
  }
}

BOOST_AUTO_TEST_CASE(a_full_disk_loses_nothing) {
  train("unbroken", usual);
  // These stop the first checkpoint, the metrics, a checkpoint with parameters, and the model.
  for (const auto& [limit, every] : {std::pair{300, 999}, {3000, 999}, {100'000, 9}, {35'000, 999}}) {
    const Outcome outcome =
        with_file_limit(limit, again + Words{"--checkpoint-every=" + std::to_string(every)});
    BOOST_TEST(outcome.code == 1);
    BOOST_TEST(contains(outcome.err, "cannot write: File too large"));
  }
  train("out", again);
  BOOST_TEST(same_runs("out", "unbroken"));
}

BOOST_AUTO_TEST_CASE(another_run_or_a_damaged_checkpoint_is_refused_by_name) {
  BOOST_REQUIRE(signal_at(1000, SIGTERM, usual).code == 128 + SIGTERM);
  const std::string good = bytes("out/cktrain.checkpoint");
  BOOST_TEST(exits_with(1, "not empty: it holds a run", command("out", usual)));
  BOOST_TEST(
      exits_with(1, "--seed is 5 here, but 0 in the run in", command("out", again + Words{"--seed=5"})));
  BOOST_TEST(exits_with(1, "--dtype is fp32 here", command("out", again + Words{"--dtype=fp32"})));
  BOOST_TEST(exits_with(1, "config or weights differ", command("out", again + Words{"--random-weights=1"})));
  const std::string records = bytes(data);
  write("data.jsonl", records + R"({"input_ids": [1, 2]})");
  BOOST_TEST(exits_with(1, "the data, as tokens, differs", command("out", again)));
  write("data.jsonl", records);
  BOOST_TEST((bytes("out/cktrain.checkpoint") == good));

  const auto flipped = [&](size_t at) {
    return std::string(good).replace(at, 1, 1, static_cast<char>(good[at] ^ 1));
  };
  for (const std::string& bad :
       {flipped(2), flipped(40), flipped(good.size() / 2), good.substr(0, good.size() - 1), std::string()}) {
    write("out/cktrain.checkpoint", bad);
    BOOST_TEST(exits_with(1, "cktrain.checkpoint: the checkpoint is damaged", command("out", again)));
  }
  write("out/cktrain.checkpoint", "cktrain checkpoint 3\n");
  BOOST_TEST(exits_with(1, "has format 3", command("out", again)));
}

BOOST_AUTO_TEST_CASE(a_folder_is_neither_overwritten_nor_shared) {
  write("mine/notes.partial", "keep");
  for (const Words& more : {usual, again}) BOOST_TEST(exits_with(1, "not empty", command("mine", more)));
  BOOST_TEST(bytes("mine/notes.partial") == "keep");
  run_and_signal(command("out", {"--steps=1000000"}), SIGKILL, [&] {
    if (!fs::exists(path() / "out/metrics.jsonl")) return false;
    BOOST_TEST(exits_with(1, "another run is using this folder", command("out", again)));
    return true;
  });
}

BOOST_AUTO_TEST_CASE(a_loss_that_is_not_finite_leaves_the_last_good_checkpoint) {
  // The warm-up makes the first update nothing, and the second ruins the weights.
  const Words ruinous{"--steps=9", "--warmup=1", "--lr=1e38", "--checkpoint-every=1"};
  const Outcome outcome = call(command("out", ruinous));
  BOOST_TEST(outcome.code == 1);
  BOOST_TEST(contains(outcome.err, "is not finite"));
  BOOST_TEST(contains(bytes("out/cktrain.checkpoint"), R"({"step":1,)"));
  BOOST_TEST(!fs::exists(path() / "out/model.safetensors"));
}

// tools/fixtures/make_checkpoint_fixture.sh made it. Every later release must pass this on the same files.
BOOST_AUTO_TEST_CASE(a_checkpoint_of_format_1_is_resumed) {
  fs::copy(fixture("checkpoint_1"), path(),
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  model = path() / "model";
  BOOST_TEST(exits_with(0, "resumed after step 40",
                        command("run", {"--steps=79", "--batch=2", "--lr=0.01", "--resume"})));
  BOOST_TEST(distance("run/model.safetensors", "unbroken.safetensors") < 1e-4);
  BOOST_TEST(metrics("run").size() == 79U);
}

BOOST_AUTO_TEST_CASE(a_checkpoint_of_format_1_with_adapters_is_resumed) {
  fs::copy(fixture("checkpoint_1_lora"), path(),
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  model = path() / "model";
  BOOST_TEST(exits_with(0, "resumed after step 40",
                        command("run", {"--steps=79", "--batch=2", "--lr=0.01", "--lora=2", "--resume"})));
  BOOST_TEST(distance("run/adapter_model.safetensors", "unbroken.safetensors") < 1e-4);
}

// It has dropout, and stopped while its rate was rising after it had been made longer.
BOOST_AUTO_TEST_CASE(a_checkpoint_of_format_2_is_resumed) {
  fs::copy(fixture("checkpoint_2"), path(),
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  model = path() / "model";
  BOOST_TEST(exits_with(0, "resumed after step 40",
                        command("run", {"--steps=79", "--batch=2", "--lr=0.01", "--lora=2", "--resume"})));
  BOOST_TEST(distance("run/adapter_model.safetensors", "unbroken.safetensors") < 1e-4);
}

BOOST_AUTO_TEST_CASE(a_made_up_checkpoint_is_refused) {
  fs::copy(fixture("checkpoint_1"), path(),
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  model = path() / "model";
  const Words resume = command("run", {"--steps=79", "--batch=2", "--lr=0.01", "--resume"});
  write("run/metrics.jsonl", "{\"step\": 9223372036854775807, \"loss\": 1}\n");
  BOOST_TEST(exits_with(1, "outside the range", resume));
  for (const auto& [keys, cause] : {std::pair(R"("step": 80)", "step is 80"),
                                    {R"("batch_tokens": 9999)", "batch_tokens is 9999"},
                                    {R"("settings": {"--momentum": "0.1"})", "has the setting --momentum"}}) {
    const std::string state = fmt::format(
        R"({{"step": 0, "batch_tokens": 13, "validated": false, "finished": false, "metrics_bytes": 0, )"
        R"("started": 0, "settings": {{}}, {}}})",
        keys);
    write("run/cktrain.checkpoint",
          fmt::format("cktrain checkpoint 1\n{}\n{}\n", state, Digest().add(state).hex()));
    BOOST_TEST(exits_with(1, cause, resume));
  }
}

BOOST_AUTO_TEST_CASE(a_finished_lora_run_is_merged_later_to_the_same_bits) {
  // In GPT-2, the parts of c_attn share their tensors.
  for (const char* family : {"llama", "gpt2"}) {
    model = fixture("models") / family;
    const Words lora{"--lora=2", "--lr=0.01"};
    train("at_once", lora + Words{"--merge"});
    train("out", lora);
    BOOST_TEST(!fs::exists(path() / "out/merged"));
    BOOST_TEST(contains(call(command("out", lora + Words{"--merge", "--resume"})).out, "out/merged."));
    for (const char* file : {"merged/model.safetensors", "merged/config.json"}) {
      BOOST_TEST((bytes(fs::path("out") / file) == bytes(fs::path("at_once") / file)));
    }
    for (const char* folder : {"out", "at_once"}) fs::remove_all(path() / folder);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
