#pragma once

#include <boost/json/value.hpp>

#include "runtime/profile.hpp"

namespace ck::cli {

inline boost::json::array profile_json(const Profile& profile) {
  boost::json::array rows;
  for (const Profile::Row& row : profile.rows()) {
    rows.emplace_back(boost::json::object{{"mode", row.mode},
                                          {"op", row.op},
                                          {"kernel", row.kernel},
                                          {"weight", row.shape},
                                          {"calls", row.calls},
                                          {"seconds", row.seconds},
                                          {"gflops", row.flops / row.seconds / 1e9},
                                          {"gb_s", row.bytes / row.seconds / 1e9}});
  }
  return rows;
}

}  // namespace ck::cli
