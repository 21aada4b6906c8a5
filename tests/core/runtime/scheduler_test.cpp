#include <algorithm>

#include "formats/safetensors.hpp"
#include "scripted_jobs.hpp"

namespace ck::test {
namespace {

struct SmallEngine {
  explicit SmallEngine(int64_t window = 0) : engine(engine_for(small_model(DType::bf16, window), "auto")) {}

  std::vector<int32_t> text(size_t length, std::vector<int32_t> start = {}) {
    return with_random_tokens(std::move(start), length, random);
  }

  std::unique_ptr<Engine> engine;
  std::mt19937 random{5};
};

struct ThrowingJob : ScriptedJob {
  using ScriptedJob::ScriptedJob;
  std::optional<int32_t> choose(std::span<const int32_t> /*tokens*/,
                                std::span<const float> /*row*/) override {
    fail("no choice");
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(scheduling)

BOOST_AUTO_TEST_CASE(jobs_in_one_step_give_the_logits_of_transformers) {
  for (const char* family : {"llama", "mistral", "qwen3", "gpt2"}) {
    const ByName<Tensor> answers = read_tensors(fixture("models") / family / "expected.safetensors");
    const std::span<const int32_t> prompt = values_of<int32_t>(answers.at("prompt"));
    const std::span<const float> expected = values_of<float>(answers.at("logits"));
    const auto engine = engine_for(open_model(fixture("models") / family, {.dtype = DType::fp32}), "auto");
    Scheduler scheduler(*engine, {.parallel = 11, .chunk = 29});
    std::vector<std::shared_ptr<ScriptedJob>> jobs;
    for (size_t i = 1; i <= 11; ++i) jobs.push_back(submit(scheduler, {prompt.begin(), prompt.end()}, i));
    run_all(scheduler);
    for (const auto& job : jobs) {
      const size_t count = std::min(job->logits.size(), expected.size());
      BOOST_TEST(job->is_done());
      BOOST_TEST(relative_rms(std::span(job->logits).last(count), expected.last(count)) < 1e-4, family);
    }
  }
}

BOOST_AUTO_TEST_CASE(one_instruction_is_computed_once) {
  for (const int64_t window : {0, 40}) {
    for (const int64_t parallel : {1, 16}) {
      SmallEngine small(window);
      Scheduler scheduler(*small.engine, {.threads = 1, .context = 1024, .parallel = parallel, .chunk = 128});
      const std::vector<int32_t> instruction = small.text(700);
      std::vector<std::shared_ptr<ScriptedJob>> jobs(200);
      for (auto& job : jobs) job = submit(scheduler, small.text(8, instruction), 706);
      run_all(scheduler);
      BOOST_TEST(std::ranges::all_of(jobs, &ScriptedJob::is_done));
      BOOST_TEST(scheduler.totals().rows <= 700 + 200 * 8, "window " << window << ", parallel " << parallel);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_prefix_is_kept_to_the_token_but_not_for_prompt_logits) {
  SmallEngine small;
  Scheduler scheduler(*small.engine, {.context = 256});
  std::vector<int32_t> text = small.text(250);
  const auto cached = [&](bool echoes) {
    const auto job = std::make_shared<ScriptedJob>(text, 240);
    job->echoes = echoes;
    scheduler.submit(job);
    run_all(scheduler);
    BOOST_TEST(job->prompt_rows == (echoes ? 240 : 0));
    return job->ending->cached;
  };
  BOOST_TEST(cached(false) == 0);
  BOOST_TEST(cached(false) == 239);
  text[131] = (text[131] + 1) % small_vocab;
  BOOST_TEST(cached(false) == 131);
  BOOST_TEST(cached(true) == 0);
}

BOOST_AUTO_TEST_CASE(a_long_prompt_stalls_nobody_and_alone_runs_in_whole_chunks) {
  SmallEngine small;
  Scheduler scheduler(*small.engine, {.context = 1024, .parallel = 3, .chunk = 256, .step_seconds = 1e-9});
  submit(scheduler, small.text(1000), 1000);
  run_all(scheduler);
  BOOST_TEST(scheduler.totals().steps == 4);

  const auto talker = submit(scheduler, small.text(50), 3);
  scheduler.step();
  const auto reader = submit(scheduler, small.text(1000), 1000);
  const auto latecomer = submit(scheduler, small.text(5), 5);
  for (size_t step = 2; step < 10; ++step) {
    const int64_t rows = scheduler.totals().rows;
    scheduler.step();
    BOOST_TEST(talker->choices == step);
    BOOST_TEST(scheduler.totals().rows - rows <= 16);
  }
  BOOST_TEST(latecomer->is_done());
  BOOST_TEST(reader->choices == 0);
}

BOOST_AUTO_TEST_CASE(while_others_wait_a_prompt_alone_keeps_to_the_budget) {
  SmallEngine small;
  Scheduler scheduler(*small.engine, {.context = 256, .step_seconds = 1e-9});
  submit(scheduler, small.text(200), 200);
  scheduler.set_others_wait(true);
  scheduler.step();
  BOOST_TEST(scheduler.totals().rows == 16);
  scheduler.set_others_wait(false);
  BOOST_TEST(!scheduler.step());
}

BOOST_AUTO_TEST_CASE(jobs_of_two_salts_share_nothing_together_or_in_turn) {
  SmallEngine small;
  Scheduler scheduler(*small.engine, {.context = 256, .parallel = 4});
  const std::vector<int32_t> text = small.text(200);
  const auto cached = [&](std::initializer_list<const char*> salts) {
    std::vector<std::shared_ptr<ScriptedJob>> jobs;
    for (const char* salt : salts) {
      jobs.emplace_back(std::make_shared<ScriptedJob>(text, 190))->salt = salt;
      scheduler.submit(jobs.back());
    }
    run_all(scheduler);
    std::string counts;
    for (const auto& job : jobs) counts += fmt::format("{} ", job->ending->cached);
    return counts;
  };
  BOOST_TEST(cached({"a", "b", "a"}) == "0 0 189 ");
  BOOST_TEST(cached({"", "b", "c", "a"}) == "0 189 0 189 ");
}

BOOST_AUTO_TEST_CASE(an_adapter_on_its_bases_weights_loads_less_and_has_the_same_bits) {
  const auto open = [](const std::string& adapter) {
    const std::string folder = adapter.empty() ? "" : (fixture("adapters") / adapter).string();
    return engine_for(open_model(fixture("models/llama"), {.adapter = folder}), "auto");
  };
  const auto missing = [](Scheduler& scheduler) {
    Session& session = scheduler.session();
    return session.engine().weights().missing_bytes(session.plan(scheduler.batch().lowering_for(1, 1)));
  };
  for (const char* adapter : {"all_linear", "saved_embedding"}) {
    const auto base = open("");
    const auto sharing = open(adapter);
    const auto apart = open(adapter);
    sharing->share_weights_of(*base);
    Scheduler plain(*base, {});
    Scheduler adapted(*sharing, {});
    const int64_t all = missing(adapted);
    plain.load_weights();
    BOOST_TEST((0 < missing(adapted) && missing(adapted) < all), adapter);
    const auto job = submit(adapted, {1, 2, 3, 4, 5, 6}, 4);
    run_all(adapted);
    Sequence alone(*apart, {});
    BOOST_TEST((job->is_done() && has_the_bits_of(alone, *job)), adapter);
  }
}

BOOST_AUTO_TEST_CASE(in_a_full_cache_jobs_take_turns) {
  SmallEngine small;
  Scheduler scheduler(*small.engine, {.context = 384, .parallel = 4, .cache_tokens = 384});
  std::vector<std::shared_ptr<ScriptedJob>> jobs(4);
  for (auto& job : jobs) job = submit(scheduler, small.text(270), 120);
  run_all(scheduler);
  BOOST_TEST(std::ranges::all_of(jobs, &ScriptedJob::is_done));
  BOOST_TEST(scheduler.totals().set_aside > 0);
}

BOOST_AUTO_TEST_CASE(a_job_ends_alone) {
  SmallEngine small;
  Scheduler scheduler(*small.engine, {.context = 20, .parallel = 4});
  BOOST_TEST(fails_with("the prompt is empty", [&] { submit(scheduler, {}, 0); }));
  BOOST_TEST(fails_with("the prompt has 21 tokens", [&] { submit(scheduler, small.text(21), 21); }));
  BOOST_TEST(
      fails_with("holds 37, but the model takes 0 to 36", [&] { submit(scheduler, {small_vocab}, 1); }));
  const auto thrower = std::make_shared<ThrowingJob>(small.text(9), 4);
  scheduler.submit(thrower);
  const auto wrong = submit(scheduler, {1, 2, -3, 4}, 2);
  const auto endless = submit(scheduler, small.text(30), 4);
  endless->guesses.emplace(1);
  const auto usual = submit(scheduler, small.text(9), 4);
  const auto unwanted = submit(scheduler, small.text(9), 4);
  scheduler.step();
  scheduler.cancel(*unwanted);
  run_all(scheduler);
  BOOST_TEST(fails_with("no choice", [&] { std::rethrow_exception(thrower->ending->error); }));
  BOOST_TEST(fails_with("holds -3", [&] { std::rethrow_exception(wrong->ending->error); }));
  BOOST_TEST((endless->ending->reason == Job::Reason::context && endless->choices == 16));
  BOOST_TEST((unwanted->ending->reason == Job::Reason::cancelled && unwanted->choices == 0));
  BOOST_TEST(usual->is_done());
}

BOOST_AUTO_TEST_CASE(a_sliding_layer_holds_its_window_and_still_rewinds) {
  SmallEngine small(100);
  Sequence sequence(*small.engine, {.chunk = 128});
  std::vector<int64_t> pages;
  for (const Resident& resident : sequence.session().plan(sequence.lowering_for(1, Logits::last)).residents) {
    if (resident.operand.role == Role::state) pages.push_back(resident.operand.shape[0]);
  }
  BOOST_TEST(pages == (std::vector<int64_t>{32, 32, 4, 4}), boost::test_tools::per_element());

  const std::vector<int32_t> text = small.text(1024);
  const std::vector<float> expected = all_logits(sequence, text);
  for (const size_t length : {896, 256}) {
    sequence.rewind(static_cast<int64_t>(length));
    const std::vector<float> again = all_logits(sequence, std::span(text).subspan(length, 128));
    BOOST_TEST(std::ranges::equal(again, std::span(expected).subspan(length * small_vocab, again.size())));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
