#include "ops/tensor_op.hpp"

namespace ck {
namespace {

/// The axes of each argument. A letter's code is its id.
struct Form {
  std::string_view in0, in1, out, bias;
};

constexpr std::array<Form, 14> forms{{
    {"mk", "kn", "mn", "n"},
    {"km", "nk", "nm", "nm"},
    {"mk", "nk", "mn", "m"},
    {"bkm", "bnk", "bmn", "bn"},  // batches
    {"mkb", "knb", "mnb", "b"},   // no matrix has a unit stride
    {"jmk", "jkn", "mn", ""},     // batch-reduce
    {"jmk", "nkj", "nm", "mn"},   // the inputs disagree on the order of the sum
    {"mkb", "jnk", "bjnm", "jm"},
    {"bmk", "bmk", "mb", "m"},  // dot products
    {"mk", "k", "m", "m"},
    {"m", "n", "nm", "n"},
    {"kj", "jk", "", ""},
    {"bmbk", "j", "nbm", "bb"},  // a diagonal, sums in one input alone, and a broadcast
    {"mn", "nm", "nm", "mn"},
}};

// f: the form. Without a sum, the ids that it would be over lead in the output.
std::vector<CaseStep> steps(CaseStep step) {
  const Form& form = forms.at(step.sizes['f']);
  const std::string main = std::get<std::string>(step.attrs["main"]);
  const auto ids = [](std::string_view letters) {
    return std::vector<double>(letters.begin(), letters.end());
  };
  std::string out(form.out);
  for (const char letter : std::string(form.in0) + std::string(form.in1)) {
    if (main != "contract" && out.find(letter) == std::string::npos) out.insert(0, 1, letter);
  }
  step.attrs["in0_axes"] = ids(form.in0);
  step.attrs["in1_axes"] = ids(form.in1);
  step.attrs["out_axes"] = ids(out);
  step.attrs["bias_axes"] = ids(form.bias);
  if (main == "copy") step.attrs.erase("in1_axes");
  return {step};
}

}  // namespace

OpCases tensor_op_cases() {
  FreeSize form{'f', 0, 0};
  for (int64_t i = 1; i < std::ssize(forms); ++i) form.others.push_back(i);
  return {{{'m', 7, 512, {2, 5, 6, 8, 16, 17, 67}},
           {'n', 19, 1536, {1, 3, 8, 16, 32, 33, 130}},
           {'b', 3, 1, {1, 9, 17}},
           {'j', 2, 1, {1, 17}},
           form,
           {'k', 11, 576, {1, 8, 16, 33, 300, 1031}}},
          {},
          steps};
}

}  // namespace ck
