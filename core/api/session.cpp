#include "api/handles.hpp"
#include "generate/settings.hpp"
#include "runtime/sequence.hpp"
#include "text/sampler.hpp"

using namespace ck;
using namespace ck::api;

/// A text and single runs each get their state when they are first used, as most sessions need just one.
struct ck_session {  // NOLINT(readability-identifier-naming): the public header names it.
 public:
  ck_session(const ck_model& model, const ck_session_options& options)
      : engine_(model.engine),
        language_(model.language),
        options_{.threads = read_threads(options.threads),
                 .context = read_context(engine_->graph(), options.context),
                 .snapshot_bytes = read_snapshot_bytes(options.snapshot_bytes)} {}

  std::span<const int32_t> tokens() const {
    return sequence_ ? sequence_->history() : std::span<const int32_t>();
  }
  void set_sampling(const SamplingOptions& options) { sampler_ = Sampler(options, rules_of(*language_)); }

  void prompt(std::span<const int32_t> more) {
    feed(more);
    if (!more.empty()) prompt_size_ = std::ssize(tokens());
  }

  void feed(std::span<const int32_t> more) {
    if (more.empty()) return;
    require_room(more.size());
    const int64_t length = std::ssize(tokens());
    logits_ = {};
    try {
      logits_ = sequence_->feed(more);
    } catch (...) {
      sequence_->rewind(length);
      throw;
    }
  }

  int32_t step() {
    require_room(1);
    const std::span<const float> scores = logits();
    const int32_t token = sampler_.sample(scores, tokens(), answer_bounds());
    feed({&token, 1});
    return token;
  }

  void rewind(size_t length) {
    if (length > tokens().size())
      misuse("the session has {} tokens, and cannot keep {}", tokens().size(), length);
    if (length == tokens().size()) return;
    prompt_size_ = std::min(prompt_size_, static_cast<int64_t>(length));
    sequence_->rewind(static_cast<int64_t>(length));
    logits_ = {};
  }

  /// After a rewind or a failed feed, the last token runs again.
  std::span<const float> logits() {
    if (tokens().empty()) fail("the session has no tokens; feed it some first");
    if (logits_.empty()) {
      const int32_t last = tokens().back();
      sequence_->rewind(std::ssize(tokens()) - 1);
      feed({&last, 1});
    }
    return logits_;
  }

  void run(const ByName<Tensor>& inputs) {
    arrays_.clear();
    if (!single_runs_)
      single_runs_.emplace(*engine_, options_.threads, ByName<int64_t>{{names::context, options_.context}});
    outputs_ = single_runs_->evaluate(inputs);
    for (const auto& [name, tensor] : outputs_) {
      arrays_[name] = {.struct_size = sizeof(ck_array),
                       .name = name.c_str(),
                       .data = tensor.bytes.data(),
                       .bytes = tensor.bytes.size(),
                       .shape = tensor.shape.data(),
                       .rank = static_cast<uint32_t>(tensor.shape.size()),
                       .dtype = static_cast<ck_dtype>(tensor.dtype)};
    }
  }

  const ck_array& output(const std::string& name) const {
    if (arrays_.empty()) fail("there are no outputs until a run has succeeded");
    const auto found = arrays_.find(name);
    if (found == arrays_.end()) fail("the graph has no output '{}'", name);
    return found->second;
  }

 private:
  AnswerBounds answer_bounds() const {
    const GenerationConfig& config = language_->config();
    const int64_t prompt_size = std::min(prompt_size_, std::ssize(tokens()));
    return {
        .prompt_size = prompt_size,
        .max_tokens = config.max_new_tokens.value_or(config.max_length.value_or(INT32_MAX) - prompt_size)};
  }

  void require_room(size_t count) {
    if (!sequence_) sequence_.emplace(*engine_, options_);
    const size_t total = tokens().size() + count;
    if (std::cmp_less_equal(total, options_.context)) return;
    throw StatusError(CK_ERROR_CONTEXT_FULL,
                      fmt::format("{} tokens do not fit the context of {}", total, options_.context));
  }

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<const Language> language_;
  SequenceOptions options_;

  std::optional<Sequence> sequence_;
  Sampler sampler_{{}, rules_of(*language_)};
  int64_t prompt_size_ = 0;
  std::span<const float> logits_;

  std::optional<Session> single_runs_;
  ByName<Tensor> outputs_;
  ByName<ck_array> arrays_;
};

ck_status ck_session_new(const ck_model* model, const ck_session_options* options, ck_session** session) {
  return guard([&] {
    clear_results(session);
    *session = new ck_session(required(model, "model"), read_options(options, "options"));
  });
}

void ck_session_free(ck_session* session) { delete session; }

ck_status ck_session_feed(ck_session* session, const int32_t* tokens, size_t count) {
  return guard([&] {
    const std::span<const int32_t> given = list_of(tokens, count, "tokens");
    // A copy, as they may be the session's own.
    required(session, "session").prompt(std::vector(given.begin(), given.end()));
  });
}

ck_status ck_session_step(ck_session* session, int32_t* token) {
  return guard([&] {
    clear_results(token);
    *token = required(session, "session").step();
  });
}

ck_status ck_session_set_sampling(ck_session* session, const ck_sampling* sampling, uint64_t seed) {
  return guard([&] {
    const ck_sampling given = read_options(sampling, "sampling");
    const auto or_one = [](double value) { return value == 0 ? 1 : value; };
    required(session, "session")
        .set_sampling({.temperature = given.temperature,
                       .top_k = given.top_k,
                       .top_p = or_one(given.top_p),
                       .min_p = given.min_p,
                       .top_h = given.top_h,
                       .typical_p = or_one(given.typical_p),
                       .epsilon_cutoff = given.epsilon_cutoff,
                       .eta_cutoff = given.eta_cutoff,
                       .repetition_penalty = or_one(given.repetition_penalty),
                       .penalty_last_n = given.penalty_last_n > 0 ? given.penalty_last_n : -1,
                       .seed = seed});
  });
}

ck_status ck_session_rewind(ck_session* session, size_t length) {
  return guard([&] { required(session, "session").rewind(length); });
}

ck_status ck_session_logits(ck_session* session, const float** logits, size_t* count) {
  return guard([&] {
    clear_results(logits, count);
    const std::span<const float> scores = required(session, "session").logits();
    *logits = scores.data();
    *count = scores.size();
  });
}

ck_status ck_session_tokens(const ck_session* session, const int32_t** tokens, size_t* count) {
  return guard([&] {
    clear_results(tokens, count);
    const std::span<const int32_t> history = required(session, "session").tokens();
    *tokens = history.data();
    *count = history.size();
  });
}

ck_status ck_session_run(ck_session* session, const ck_array* const* inputs, size_t count) {
  return guard([&] {
    ByName<Tensor> tensors;
    for (const ck_array* input : list_of(inputs, count, "inputs")) {
      if (!tensors.insert(read_array(input)).second) misuse("input '{}' is given twice", input->name);
    }
    required(session, "session").run(tensors);
  });
}

ck_status ck_session_output(const ck_session* session, const char* name, const ck_array** output) {
  return guard([&] {
    clear_results(output);
    *output = &required(session, "session").output(required_text(name, "name"));
  });
}
