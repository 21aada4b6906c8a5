#pragma once

#include <string>

namespace ck {

struct Activation;
class GraphBuilder;

struct Norm {
  enum class Kind { rms, layer };

  Kind kind = Kind::rms;
  double eps = 0;
  /// The gain is 1 plus what is stored.
  bool plus_one = false;
  /// An RMS norm never has one.
  bool bias = true;
};

/// The decoder's norm of each run of `group` columns, or by default of whole rows. Its part is `name`.
Activation add_norm(GraphBuilder& builder, const std::string& name, const Activation& input,
                    const std::string& group = {});
/// The same with a norm of its own.
Activation add_norm(GraphBuilder& builder, const Norm& norm, const std::string& name, const Activation& input,
                    const std::string& group = {});

}  // namespace ck
