// The parts of ckrun.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <boost/json/object.hpp>

#include "common/compute_options.hpp"
#include "runtime/sequence.hpp"

namespace ck::cli {

struct TextOptions {
  std::optional<std::string> prompt;
  std::optional<std::string> system;
  std::vector<int32_t> tokens;
  bool raw = false;
  std::optional<int64_t> max_tokens;
  std::optional<int64_t> context;
  std::string logits_file;

  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
  std::optional<uint64_t> seed;

  void add_to(CommandLine& line);
  bool has_prompt() const { return prompt || !tokens.empty(); }
  /// --context, or else a usual size that has room for the prompt and the answer.
  int64_t context_for(const Graph& graph, int64_t prompt_size, std::optional<int64_t> answer_size = {}) const;
};

/// Where a run's findings go: to the terminal as they come, or with --json into one object.
class Reporter {
 public:
  Reporter(const ComputeOptions& compute, const Graph& graph, bool explain, bool profile)
      : json_(compute.json),
        threads_(compute.threads),
        graph_(graph),
        explain_(explain),
        profiling_(profile) {}

  bool json() const { return json_; }
  /// Null without --profile.
  Profile* profile() { return profiling_ ? &profile_ : nullptr; }

  /// Both do nothing without --explain. It goes to standard error if text is to follow on standard output.
  void explain(const Session& session, const Lowering& lowering, bool text_follows);
  void explain(Sequence& sequence, int64_t prompt_size, bool text_follows);
  /// Ends one result: prints `fields`, with the explanation and the profile.
  void finish(boost::json::object fields = {});

 private:
  bool json_;
  int threads_;
  const Graph& graph_;
  bool explain_;
  bool profiling_;
  Profile profile_;
  boost::json::object plans_;
};

void list_backends(bool json);

/// Generates from the prompt, from standard input, or turn by turn at a terminal.
int run_text(const LoadedModel& model, const TextOptions& options, int threads, Reporter& reporter);

int run_perplexity(const LoadedModel& model, const std::string& file, std::optional<int64_t> context,
                   int threads, Reporter& reporter);

}  // namespace ck::cli
