#include "model/model.hpp"

#include "helpers/testing.hpp"
#include "ir/structure.hpp"

namespace ck::test {

BOOST_AUTO_TEST_CASE(every_fixture_opens) {
  for (const fs::directory_entry& folder : fs::directory_iterator(fixture("models"))) {
    const Model model = open_model(folder.path());
    BOOST_CHECK_NO_THROW(check_structure(model.graph));
    BOOST_TEST(model.graph.checkpoint == fs::canonical(folder));
  }
}

}  // namespace ck::test
