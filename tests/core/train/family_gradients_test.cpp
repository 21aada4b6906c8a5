// Each file in tests/fixtures/gradients/cases is a test case of its name.
#include <set>

#include "sketches.hpp"

namespace ck::test {
namespace {

void check_family(const fs::path& answers) {
  const std::string name = answers.stem();
  SketchedModel model(fixture("families") / name.substr(0, name.find('-')));
  if (name.ends_with("-lora")) {
    std::vector<std::string> targets;
    for (const auto& [target, mark] : read_arrays(answers, "target/")) targets.push_back(target);
    model.add_adapters(std::move(targets));
  }
  check_sketches(std::move(model), sketched_batch(), answers);
}

[[maybe_unused]] const bool families_are_listed = [] {
  boost::unit_test::test_suite* suite = BOOST_TEST_SUITE("family_gradients");
  const fs::directory_iterator files(fixture("gradients/cases"));
  for (const fs::path& answers : std::set<fs::path>(begin(files), end(files)))
    suite->add(BOOST_TEST_CASE_NAME([answers] { check_family(answers); }, answers.stem().string()));
  boost::unit_test::framework::master_test_suite().add(suite);
  return true;
}();

}  // namespace
}  // namespace ck::test
