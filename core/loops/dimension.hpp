// The Dimension IR: a tensor operation as a list of loops, outermost first.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace ck::loops {

/// m is in the first input and the output, n in the second input and the output, k in both inputs
/// and summed over, and c in all three.
enum class DimType { c, m, n, k };

/// A seq loop is a plain one, shared loops are dealt out among threads, and prim loops run inside a kernel.
enum class ExecType { undefined, seq, shared, prim };

inline constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

struct Dimension {
  DimType type = DimType::m;
  ExecType exec_type = ExecType::undefined;
  int64_t size = 0;
  /// In elements. 0 where the tensor lacks this dimension.
  int64_t stride_in0 = 0;
  int64_t stride_in1 = 0;
  int64_t stride_out = 0;
  int64_t stride_bias = 0;

  /// A kernel takes this dimension in whole tiles, but for the last, and `max_size` at most.
  int64_t tile = 1;
  int64_t max_size = unlimited;

  /// Splitting numbers the loops. The two parts of one share its number, and `step` is how far along
  /// it one iteration goes.
  int origin = 0;
  int64_t step = 1;
  /// If not 0, a remainder: the size during the last iteration of the other part.
  int64_t last_size = 0;

  bool operator==(const Dimension&) const = default;
};

using Dimensions = std::vector<Dimension>;

/// In the order of a tensor operation's arguments.
inline constexpr std::array all_strides{&Dimension::stride_in0, &Dimension::stride_in1,
                                        &Dimension::stride_out, &Dimension::stride_bias};

/// For a dimension with a remainder: where its other part is.
std::optional<size_t> outer_part(const Dimensions& dimensions, size_t inner);

/// Makes one dimension again of each pair that has a remainder. Fails if a pair is not a loop over blocks.
void join_remainders(Dimensions& dimensions);

/// Such as "m seq 4 (512, 0, 512), m prim 512 last 64 (1, 0, 1)", with the strides of in0, in1 and out.
std::string describe(const Dimensions& dimensions);

/// The same loops as parallel arrays.
struct Configuration {
  std::vector<DimType> dim_types;
  std::vector<ExecType> exec_types;
  std::vector<int64_t> dim_sizes;
  std::vector<int64_t> strides_in0;
  std::vector<int64_t> strides_in1;
  std::vector<int64_t> strides_out;
  /// Empty for zeros.
  std::vector<int64_t> strides_bias;

  /// Loop number `inner` has only `last_size` iterations during the last one of loop number `outer`.
  struct Remainder {
    size_t outer = 0;
    size_t inner = 0;
    int64_t last_size = 0;
    bool operator==(const Remainder&) const = default;
  };
  std::vector<Remainder> remainders;

  bool operator==(const Configuration&) const = default;
};

/// Fails on arrays of different lengths, and as `check` does.
Dimensions to_dimensions(const Configuration& configuration);
Configuration to_configuration(const Dimensions& dimensions);

/// Fails on a size below 1, a negative stride, a stride that the type rules out, a shared k loop, or
/// iterations or addresses beyond 2^62.
void check(const Dimensions& dimensions);

}  // namespace ck::loops
