#pragma once

#include <string>
#include <vector>

#include "runtime/program.hpp"
#include "runtime/roof.hpp"

namespace ck {

/// Time and work, summed over the nodes that have the same mode, kernel, arithmetic and weight shape.
class Profile {
 public:
  struct Row {
    std::string mode;
    std::string op;
    std::string kernel;
    /// That of the node's first weight matrix, if it has one.
    std::string shape;
    int64_t calls = 0;
    double seconds = 0;
    double flops = 0;
    double bytes = 0;
    Arithmetic arithmetic = Arithmetic::fp32;
  };

  /// Adds the program's last run.
  void record(const Program& program);
  /// By mode, and the slowest first.
  std::vector<Row> rows() const;
  Work work() const;
  std::string table() const;

 private:
  ByName<Row> rows_;
};

}  // namespace ck
