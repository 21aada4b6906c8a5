#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "generate/generator.hpp"
#include "generate/request_json.hpp"
#include "run.hpp"

namespace ck::cli {

/// What generating needs: the model with its text side, and the same of its draft.
class TextModels {
 public:
  /// `draft` may be null.
  TextModels(const LoadedModel& model, const LoadedModel* draft, const TextOptions& options, int threads);

  TextModel model() const { return {&engine_, &language_}; }
  const Language& language() const { return language_; }
  /// The context that this request gets.
  int64_t context_for(const Prompt& prompt, const RequestSettings& settings) const;
  /// --context, or else as much of the model's window as the memory could hold. A cache takes its memory only
  /// as it fills.
  int64_t largest_context() const;
  /// Fails if `output` is one of the model's files.
  void protect_files_from(const fs::path& output) const;
  /// With its weights loaded, and explained for a prompt of that size.
  std::unique_ptr<Generator> new_generator(int64_t context, int64_t parallel, int64_t prompt_size,
                                           Reporter& reporter) const;

 private:
  SchedulerOptions scheduling(int64_t context, int64_t parallel) const;

  Engine& engine_;
  const TextOptions& options_;
  int threads_;
  std::vector<fs::path> places_;
  Language language_;
  Engine* draft_engine_ = nullptr;
  std::optional<Language> draft_language_;
};

/// What the options, or else standard input, ask of the model.
PreparedRequest only_request(const TextOptions& options, const Language& language);

/// Generates from the prompt, from standard input, or turn by turn at a terminal.
int run_text(const TextModels& models, const TextOptions& options, Reporter& reporter);

}  // namespace ck::cli
