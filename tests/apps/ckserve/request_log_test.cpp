#include "service/request_log.hpp"

#include <latch>

#include "helpers/testing.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(request_log)

BOOST_AUTO_TEST_CASE(a_reader_who_stalls_holds_up_nobody_and_is_told_what_was_left_out) {
  const std::string large(serve::RequestLog::max_waiting_bytes, 'x');
  std::latch has_stalled(1);
  std::latch may_go_on(1);
  std::string written;
  {
    serve::RequestLog log([&](std::string_view text) {
      if (written.empty()) has_stalled.count_down();
      may_go_on.wait();
      written += text;
    });
    log.add("first\n");
    has_stalled.wait();
    log.add(large);
    log.add("lost\n");
    log.add("lost\n");
    may_go_on.count_down();
  }
  BOOST_TEST((written == "first\n" + large + "ckserve: lines left out, as the log was not read: 2\n"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
