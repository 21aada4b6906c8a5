// Jobs whose tokens are known beforehand, and small models to run them on.
#pragma once

#include <random>

#include "generate/scheduler.hpp"
#include "helpers/testing.hpp"
#include "models/models.hpp"

namespace ck::test {

inline constexpr int32_t small_vocab = 37;

/// Two layers. With a `window`, the second has it.
inline Model small_model(DType dtype, int64_t window = 0) {
  const TempDir dir;
  const std::string config = fmt::format(
      R"({{"model_type": "qwen2", "hidden_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1,
      "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": {}, "max_position_embeddings": 4096,
      "use_sliding_window": {}, "sliding_window": {}, "max_window_layers": 1}})",
      small_vocab, window != 0, std::max<int64_t>(window, 1));
  return open_model(dir.write("config.json", config), {.random_weights = 1, .dtype = dtype});
}

inline std::vector<int32_t> with_random_tokens(std::vector<int32_t> start, size_t more,
                                               std::mt19937& random) {
  for (size_t i = 0; i < more; ++i) start.push_back(static_cast<int32_t>(random() % small_vocab));
  return start;
}

/// Chooses the rest of its script, and keeps the logits that it gets.
struct ScriptedJob : Job {
  ScriptedJob(std::vector<int32_t> tokens, size_t prompt_tokens)
      : script(std::move(tokens)), prompt_size(prompt_tokens) {}

  std::span<const int32_t> prompt() const override { return std::span(script).first(prompt_size); }
  bool wants_prompt_logits() const override { return echoes; }
  std::string_view cache_salt() const override { return salt; }
  void take_prompt_logits(int64_t position, std::span<const float> row) override {
    in_order = in_order && position == prompt_rows++;
    if (position + 1 < std::ssize(prompt())) logits.insert(logits.end(), row.begin(), row.end());
  }
  std::optional<int32_t> choose(std::span<const int32_t> tokens, std::span<const float> row) override {
    in_order = in_order && std::ranges::equal(tokens, std::span(script).first(prompt_size + choices++));
    logits.insert(logits.end(), row.begin(), row.end());
    if (tokens.size() == script.size()) return std::nullopt;
    return script[tokens.size()];
  }
  size_t draft(std::span<const int32_t> tokens, std::span<int32_t> room) override {
    const size_t count = guesses ? (*guesses)() % (std::min<size_t>(room.size(), 4) + 1) : 0;
    for (size_t i = 0; i < count; ++i) {
      const size_t position = tokens.size() + i;
      room[i] = position < script.size() && (*guesses)() % 4 != 0 ? script[position] : 1;
    }
    return count;
  }
  void end(const Ending& how) override {
    in_order = in_order && !ending;
    ending = how;
  }

  /// The position of the first row of `logits`.
  size_t first_position() const { return echoes ? 0 : prompt_size - 1; }
  bool is_done() const { return in_order && ending && ending->reason == Reason::done; }

  std::vector<int32_t> script;
  size_t prompt_size;
  bool echoes = false;
  std::string salt;
  /// With it the job drafts, and is often wrong.
  std::optional<std::minstd_rand> guesses;

  std::vector<float> logits;
  int64_t prompt_rows = 0;
  size_t choices = 0;
  bool in_order = true;
  std::optional<Ending> ending;
};

inline std::shared_ptr<ScriptedJob> submit(Scheduler& scheduler, std::vector<int32_t> script,
                                           size_t prompt_size) {
  auto job = std::make_shared<ScriptedJob>(std::move(script), prompt_size);
  scheduler.submit(job);
  return job;
}

inline void run_all(Scheduler& scheduler) {
  while (scheduler.step()) {
  }
}

/// Whether the job's logits have the bits that its script gives as one prompt in `alone`.
inline bool has_the_bits_of(Sequence& alone, const ScriptedJob& job) {
  alone.rewind(0);
  const std::vector<float> all = all_logits(alone, job.script);
  const std::span<const float> expected = std::span(all).subspan(job.first_position() * alone.vocab());
  const size_t count = job.is_done() ? expected.size() : std::min(expected.size(), job.logits.size());
  return job.in_order &&
         std::ranges::equal(std::as_bytes(std::span(job.logits)), std::as_bytes(expected.first(count)));
}

}  // namespace ck::test
