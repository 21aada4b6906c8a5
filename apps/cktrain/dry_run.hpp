// What a run would do, without doing it.
#pragma once

#include <boost/json/object.hpp>

#include "train/run/learner.hpp"

namespace ck::cli {

/// How the data was read, its first examples as the model sees them, and the cost of the run.
std::string dry_run_text(const Learner& learner, const TrainingSettings& settings);
boost::json::object dry_run_fields(const Learner& learner);

}  // namespace ck::cli
