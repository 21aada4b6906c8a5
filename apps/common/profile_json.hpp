#pragma once

#include <boost/json/value.hpp>

#include "host/cpu.hpp"
#include "host/resources.hpp"
#include "runtime/profile.hpp"

namespace ck::cli {

/// Adds the profile, its machine and the size of its model, as `ckgraph show` reads them. 0 threads stands
/// for the default count.
inline void add_profile(boost::json::object& fields, const Profile& profile, int threads,
                        uint64_t parameters) {
  boost::json::array rows;
  for (const Profile::Row& row : profile.rows()) {
    rows.emplace_back(boost::json::object{{"mode", row.mode},
                                          {"op", row.op},
                                          {"kernel", row.kernel},
                                          {"weight_label", row.shape},
                                          {"arithmetic", name_of(row.arithmetic)},
                                          {"calls", row.calls},
                                          {"seconds", row.seconds},
                                          {"gflops", row.flops / row.seconds / 1e9},
                                          {"gb_s", row.bytes / row.seconds / 1e9}});
  }
  fields["profile"] = std::move(rows);
  fields["parameters"] = parameters;
  fields["cpu"] = cpu_name();
  fields["threads"] = thread_count(threads);
}

}  // namespace ck::cli
