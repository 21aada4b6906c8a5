#include <utility>

#include <boost/json/value.hpp>

#include "common/plan_json.hpp"
#include "common/profile_json.hpp"
#include "ir/structure.hpp"
#include "run.hpp"
#include "support/printable_json.hpp"

namespace ck::cli {

void Reporter::explain(Sequence& sequence, int64_t prompt_size, bool text_follows) {
  const int64_t chunk = std::min(prompt_size, sequence.chunk());
  std::vector<Lowering> steps;
  if (chunk > 1) steps.push_back(sequence.lowering_for(chunk, Logits::last));
  steps.push_back(sequence.lowering_for(1, Logits::last));
  explain(sequence.session(), steps, text_follows);
}

void Reporter::explain(Scheduler& scheduler, int64_t prompt_size) {
  const TextBatch& batch = scheduler.batch();
  const int64_t chunk = std::min(prompt_size, batch.chunk());
  std::vector<Lowering> steps;
  if (chunk > 1) steps.push_back(batch.lowering_for(chunk, 1));
  steps.push_back(batch.lowering_for(1, 1));
  explain(batch.session(), steps, true);
}

void Reporter::explain(const Session& session, const Lowering& lowering, bool text_follows) {
  explain(session, std::vector{lowering}, text_follows);
}

void Reporter::explain(const Session& session, const std::vector<Lowering>& steps, bool text_follows) {
  if (!explain_) return;
  std::vector<Plan> plans;
  plans.reserve(steps.size());
  for (const Lowering& step : steps) plans.push_back(session.plan(step));
  const Overview overview = overview_of(plans, session.engine().backends());
  if (json_) {
    add_explanation(explanation_, plans, overview);
    return;
  }
  const auto write = text_follows ? report : print;
  for (const Plan& plan : plans) write(ck::explain(plan));
  write(ck::explain(overview));
}

void Reporter::finish(boost::json::object fields) { finish(std::move(fields), print); }

void Reporter::finish_on_standard_error() {
  if (explain_ || profiling_) finish({}, report);
}

void Reporter::finish(boost::json::object fields, void (*write)(std::string_view)) {
  if (json_) {
    for (auto& field : std::exchange(explanation_, {})) fields[field.key()] = std::move(field.value());
    if (profiling_) add_profile(fields, profile_, threads_, parameter_count(graph_));
    write(printable_json(fields));
  } else if (profiling_) {
    report(profile_.table());
  }
  profile_ = {};
}

}  // namespace ck::cli
