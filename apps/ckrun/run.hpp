// The parts of ckrun.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <boost/json/object.hpp>

#include "common/compute_options.hpp"
#include "generate/scheduler.hpp"
#include "runtime/sequence.hpp"
#include "text_options.hpp"

namespace ck::cli {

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

  /// These need --explain, and write to standard error if text is to follow on standard output.
  void explain(const Session& session, const Lowering& lowering, bool text_follows);
  void explain(Sequence& sequence, int64_t prompt_size, bool text_follows);
  void explain(Scheduler& scheduler, int64_t prompt_size);
  /// Ends one result: prints `fields`, with the explanation and the profile.
  void finish(boost::json::object fields = {});
  /// The same where standard output has room for nothing but the results.
  void finish_on_standard_error();

 private:
  void explain(const Session& session, const std::vector<Lowering>& steps, bool text_follows);
  void finish(boost::json::object fields, void (*write)(std::string_view));

  bool json_;
  int threads_;
  const Graph& graph_;
  bool explain_;
  bool profiling_;
  Profile profile_;
  boost::json::object explanation_;
};

void list_backends(bool json, int threads);

/// `original` is null, or the model to compare with.
int run_perplexity(const LoadedModel& model, const LoadedModel* original, const std::string& file,
                   std::optional<int64_t> context, int threads, Reporter& reporter);

}  // namespace ck::cli
