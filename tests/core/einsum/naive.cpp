#include "naive.hpp"

#include <numeric>

#include "helpers/tensors.hpp"
#include "runtime/session.hpp"

namespace ck::test {

Shape shape_of(std::string_view letters, const IndexSizes& sizes) {
  Shape shape;
  for (const char letter : letters) shape.push_back(sizes.at(letter));
  return shape;
}

std::string dims_of(const IndexSizes& sizes) {
  std::string text;
  for (const auto& [letter, size] : sizes)
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", letter, size);
  return text;
}

Term random_term(std::string letters, const IndexSizes& sizes, std::minstd_rand& random) {
  Values values(element_count(shape_of(letters, sizes)));
  for (double& value : values) {
    value = static_cast<double>(32 + random() % 97) / 128;
    if (random() % 2 == 0) value = -value;
  }
  return {std::move(letters), std::move(values)};
}

double product(std::span<const double> factors) {
  return std::accumulate(factors.begin(), factors.end(), 1.0, std::multiplies());
}

Values naive_einsum(const std::vector<Term>& terms, std::string_view output, const IndexSizes& sizes,
                    const std::function<double(std::span<const double>)>& combine) {
  std::array<int64_t, 128> index{};
  std::array<int64_t, 128> extent{};
  std::string letters(output);
  for (const Term& term : terms) letters += term.letters;
  for (const char letter : letters) extent.at(letter) = sizes.at(letter);
  const auto place = [&](std::string_view axes) {
    int64_t at = 0;
    for (const char letter : axes) at = at * extent[letter] + index[letter];
    return at;
  };
  std::ranges::sort(letters);
  letters.erase(std::unique(letters.begin(), letters.end()), letters.end());

  Values result(element_count(shape_of(output, sizes)));
  Values elements(terms.size());
  for (bool more = true; more;) {
    for (size_t i = 0; i < terms.size(); ++i) elements[i] = terms[i].values[place(terms[i].letters)];
    result[place(output)] += combine(elements);
    more = std::ranges::any_of(letters, [&](char letter) {
      index[letter] = (index[letter] + 1) % extent[letter];
      return index[letter] != 0;
    });
  }
  return result;
}

Tensor to_tensor(const Values& values, Shape shape, DType dtype) {
  return tensor_of({values.begin(), values.end()}, std::move(shape), dtype);
}

Values to_values(const Tensor& tensor) {
  const std::vector<float> values = floats_of(tensor);
  return {values.begin(), values.end()};
}

ByName<Tensor> evaluate(Graph graph, const ByName<Tensor>& inputs, const std::string& backend, int threads) {
  Engine engine(std::move(graph), nullptr, select_backends(backend));
  return Session(engine, threads).evaluate(inputs);
}

}  // namespace ck::test
