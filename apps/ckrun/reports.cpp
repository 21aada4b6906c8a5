#include <utility>

#include <boost/json/value.hpp>

#include "common/plan_json.hpp"
#include "common/profile_json.hpp"
#include "ir/structure.hpp"
#include "run.hpp"
#include "support/json_format.hpp"

namespace ck::cli {

void Reporter::explain(Sequence& sequence, int64_t prompt_size, bool text_follows) {
  const int64_t chunk = std::min(prompt_size, sequence.chunk());
  if (chunk > 1) explain(sequence.session(), sequence.lowering_for(chunk, Logits::last), text_follows);
  explain(sequence.session(), sequence.lowering_for(1, Logits::last), text_follows);
}

void Reporter::explain(Scheduler& scheduler, int64_t prompt_size) {
  const TextBatch& batch = scheduler.batch();
  const int64_t chunk = std::min(prompt_size, batch.chunk());
  if (chunk > 1) explain(batch.session(), batch.lowering_for(chunk, 1), true);
  explain(batch.session(), batch.lowering_for(1, 1), true);
}

void Reporter::explain(const Session& session, const Lowering& lowering, bool text_follows) {
  if (!explain_) return;
  const Plan plan = session.plan(lowering);
  if (json_) {
    add_plan(plans_, plan);
  } else {
    (text_follows ? report : print)(ck::explain(plan));
  }
}

void Reporter::finish(boost::json::object fields) { finish(std::move(fields), print); }

void Reporter::finish_on_standard_error() {
  if (explain_ || profiling_) finish({}, report);
}

void Reporter::finish(boost::json::object fields, void (*write)(std::string_view)) {
  if (json_) {
    if (!plans_.empty()) fields["explain"] = std::exchange(plans_, {});
    if (profiling_) add_profile(fields, profile_, threads_, parameter_count(graph_));
    write(format_json(fields));
  } else if (profiling_) {
    report(profile_.table());
  }
  profile_ = {};
}

}  // namespace ck::cli
