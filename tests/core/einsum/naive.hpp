// Einsums as one float64 loop over all indices, and what it takes to compare a graph with that.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <span>

#include "ir/graph.hpp"

namespace ck::test {

using Values = std::vector<double>;
using IndexSizes = std::map<char, int64_t>;

/// A row-major tensor, with a letter for each axis.
struct Term {
  std::string letters;
  Values values;
};

Shape shape_of(std::string_view letters, const IndexSizes& sizes);
/// As --dims takes them.
std::string dims_of(const IndexSizes& sizes);
/// From 0.25 to 1 in size, and exact in bf16.
Term random_term(std::string letters, const IndexSizes& sizes, std::minstd_rand& random);

double product(std::span<const double> factors);
/// The sum, over the letters that `output` lacks, of `combine` of an element of each term.
Values naive_einsum(const std::vector<Term>& terms, std::string_view output, const IndexSizes& sizes,
                    const std::function<double(std::span<const double>)>& combine = product);

Tensor to_tensor(const Values& values, Shape shape, DType dtype = DType::fp32);
Values to_values(const Tensor& tensor);
ByName<Tensor> evaluate(Graph graph, const ByName<Tensor>& inputs, const std::string& backend = "auto",
                        int threads = 1);

}  // namespace ck::test
