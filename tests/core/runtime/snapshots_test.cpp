// What snapshots save. That they change no bit is also the matter of same_bits_test.cpp.
#include <algorithm>
#include <array>

#include "edited_models.hpp"
#include "generate/generator.hpp"
#include "host/resources.hpp"

namespace ck::test {
namespace {

struct HybridEngine {
  std::vector<int32_t> text(size_t length, std::vector<int32_t> start = {}) {
    return with_random_tokens(std::move(start), length, random);
  }
  /// Runs one job to its end, and gives the count of its prompt's tokens that were not computed.
  int64_t cached(Scheduler& scheduler, std::vector<int32_t> script, size_t prompt_size) const {
    const auto job = submit(scheduler, std::move(script), prompt_size);
    run_all(scheduler);
    Sequence alone(*engine, {.threads = 1, .context = 2048});
    BOOST_TEST((job->is_done() && has_the_bits_of(alone, *job)));
    return job->ending->cached;
  }

  std::unique_ptr<Engine> engine = engine_for(hybrid_model(DType::bf16), "auto");
  std::mt19937 random{7};
};

/// The steps that `action` has the sequence take.
int64_t steps_of(Sequence& sequence, const auto& action) {
  Profile profile;
  sequence.session().profile_into(&profile);
  action();
  sequence.session().profile_into(nullptr);
  int64_t steps = 0;
  for (const Profile::Row& row : profile.rows()) steps += row.op == "embedding" ? row.calls : 0;
  return steps;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(snapshots, HybridEngine)

BOOST_AUTO_TEST_CASE(a_turn_that_drops_the_reasoning_resumes_near_the_end_of_the_first_prompt) {
  for (const bool is_dense : {false, true}) {
    if (is_dense) engine = dense_engine_for(hybrid_model(DType::bf16));
    for (const int64_t count : {1, 12}) {
      Scheduler scheduler(*engine, {.context = 512, .snapshot_bytes = bytes_for_snapshots(*engine, count)});
      std::vector<int32_t> chat;
      for (int64_t turn = 0, expected = 0; turn < 3; ++turn) {
        chat = text(70, chat);
        // The prompt ends in four tokens that, like the 30 of the reasoning, the next one lacks.
        BOOST_TEST(cached(scheduler, text(4 + 30, chat), chat.size() + 4) == expected);
        expected = std::ssize(chat) + 4 - 16;
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(the_same_prompt_and_a_longer_text_resume_too) {
  Scheduler scheduler(*engine, {.context = 512});
  const std::vector<int32_t> script = text(300);
  BOOST_TEST(cached(scheduler, script, 290) == 0);
  BOOST_TEST(cached(scheduler, script, 290) == 290 - 16);
  BOOST_TEST(cached(scheduler, text(5, script), 303) == 300);
}

BOOST_AUTO_TEST_CASE(without_a_budget_only_a_whole_text_is_continued) {
  Scheduler scheduler(*engine, {.context = 512, .snapshot_bytes = 0});
  const std::vector<int32_t> script = text(100);
  BOOST_TEST(cached(scheduler, script, 100) == 0);
  BOOST_TEST(cached(scheduler, script, 100) == 0);
  BOOST_TEST(cached(scheduler, text(5, script), 105) == 100);
  BOOST_TEST(scheduler.totals().steps == 3);
}

BOOST_AUTO_TEST_CASE(a_shared_instruction_is_computed_once) {
  for (const int64_t parallel : {1, 16}) {
    Scheduler scheduler(*engine, {.threads = 1, .context = 1024, .parallel = parallel, .chunk = 128});
    const std::vector<int32_t> instruction = text(700);
    std::vector<std::shared_ptr<ScriptedJob>> jobs(100);
    for (auto& job : jobs) job = submit(scheduler, text(42, instruction), 740);
    run_all(scheduler);
    BOOST_TEST(std::ranges::all_of(jobs, &ScriptedJob::is_done));
    BOOST_TEST(scheduler.totals().rows == 700 + 100 * 42, "parallel " << parallel);
  }
}

BOOST_AUTO_TEST_CASE(jobs_that_come_one_by_one_show_where_texts_part) {
  Scheduler scheduler(*engine, {.context = 1024});
  const std::vector<int32_t> instruction = text(700);
  for (int32_t first = 0; const int64_t expected : {0, 512, 700, 700}) {
    std::vector<int32_t> script = text(60, instruction);
    script[700] = first++;
    BOOST_TEST(cached(scheduler, script, 760) == expected);
  }
}

BOOST_AUTO_TEST_CASE(a_job_that_is_the_only_one_pays_for_none) {
  Scheduler scheduler(*engine, {.context = 2048, .has_one_job = true});
  cached(scheduler, text(1024), 1024);
  BOOST_TEST(scheduler.totals().steps == 2);
  BOOST_TEST(scheduler.batch().snapshots() == 1);
}

BOOST_AUTO_TEST_CASE(a_wrong_draft_costs_no_step) {
  Scheduler scheduler(*engine, {.context = 256, .has_one_job = true});
  const auto job = submit(scheduler, text(200), 10);
  job->guesses.emplace(1);
  run_all(scheduler);
  BOOST_TEST((job->ending->accepted > 0 && job->ending->accepted < job->ending->drafted));
  BOOST_TEST(scheduler.totals().steps == 191 - job->ending->accepted);
}

BOOST_AUTO_TEST_CASE(drafts_that_find_no_slot_are_dropped_at_the_end_of_a_page_too) {
  Sequence alone(*engine, {.threads = 1, .context = 256});
  for (int64_t count = 1; count <= 4; ++count) {
    Scheduler scheduler(
        *engine,
        {.threads = 1, .context = 256, .parallel = 2, .snapshot_bytes = bytes_for_snapshots(*engine, count)});
    for (size_t prompt = 120; prompt <= 128; ++prompt) {
      const std::array jobs{submit(scheduler, text(140), 100), submit(scheduler, text(140), prompt)};
      for (const auto& job : jobs) job->guesses.emplace(random());
      run_all(scheduler);
      for (const auto& job : jobs) BOOST_TEST((job->is_done() && has_the_bits_of(alone, *job)));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_hybrid_drafts_for_a_hybrid_without_changing_its_text) {
  const TempDir dir;
  const Language language(dir.path(), false);
  const TextModel model{engine.get(), &language};
  const auto other = engine_for(hybrid_model(DType::q4_0), "auto");
  const Prompt prompt{text(150)};
  const auto answer = [&](std::optional<TextModel> draft) {
    Generator generator(
        model, {.scheduling = {.context = 256, .has_one_job = true}, .ngrams = false, .draft = draft});
    const auto request = generator.submit(prompt, {.max_tokens = 100, .temperature = 0.02, .seed = 1});
    while (generator.step()) {
    }
    return request->result();
  };
  const Generation drafted = answer(TextModel{other.get(), &language});
  BOOST_TEST(drafted.tokens == answer(std::nullopt).tokens);
  BOOST_TEST((drafted.accepted > 0 && drafted.accepted < drafted.drafted));
}

BOOST_AUTO_TEST_CASE(they_count_in_the_memory_check) {
  Model model = model_without_attention();
  model.graph.dimensions["reach"] = 10'000'000;
  engine = engine_for(std::move(model), "auto");
  Scheduler scheduler(*engine, {.snapshot_bytes = unlimited});
  BOOST_TEST(fails_with("of snapshots", [&] { scheduler.load_weights(); }));
}

BOOST_AUTO_TEST_CASE(a_sequence_rewinds_to_any_length) {
  std::vector<std::unique_ptr<Engine>> engines;
  engines.push_back(engine_for(hybrid_model(DType::bf16, 40), "auto"));
  engines.push_back(engine_for(model_without_attention(), "auto"));
  engines.push_back(dense_engine_for(hybrid_model(DType::bf16)));
  for (const auto& kind : engines) {
    for (const int64_t count : {0, 1, 3}) {
      Sequence sequence(*kind,
                        {.context = 384, .chunk = 100, .snapshot_bytes = bytes_for_snapshots(*kind, count)});
      Sequence fresh(*kind, {.context = 384});
      for (int round = 0; round < 12; ++round) {
        const size_t length = sequence.history().size();
        const size_t back =
            std::min<size_t>(length, random() % (round % 3 == 0 ? 200 : 20) + (length > 300 ? 90 : 0));
        sequence.rewind(static_cast<int64_t>(length - back));
        const std::span<const float> logits = sequence.feed(text(round % 4 == 3 ? 1 : 1 + random() % 80));
        fresh.rewind(0);
        BOOST_TEST(std::ranges::equal(logits, fresh.feed(sequence.history())),
                   count << " in round " << round);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_sequence_keeps_the_end_of_its_prompt_through_a_long_answer) {
  engine = engine_for(model_without_attention(), "auto");
  for (const int64_t count : {1, 2}) {
    Sequence sequence(*engine, {.chunk = 20, .snapshot_bytes = bytes_for_snapshots(*engine, count)});
    sequence.feed(text(600));
    for (const int32_t token : text(1600)) sequence.step({&token, 1});
    sequence.rewind(596);
    // One step for the 12 tokens after the snapshot, and one for the new token.
    BOOST_TEST(steps_of(sequence, [&] { sequence.step(text(1)); }) == 2);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
