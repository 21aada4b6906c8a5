#include "support/ascii.hpp"

#include <string>

#include "helpers/testing.hpp"

namespace ck::test {

BOOST_AUTO_TEST_CASE(lower_case_changes_the_letters_of_ascii_alone) {
  BOOST_TEST(in_lower_case("IQ4_XS @AZ[ `az{") == "iq4_xs @az[ `az{");
  for (int byte = 0x80; byte <= 0xFF; ++byte) {
    const std::string text(1, static_cast<char>(byte));
    BOOST_TEST(in_lower_case(text) == text);
  }
}

}  // namespace ck::test
