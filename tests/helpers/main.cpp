#define BOOST_TEST_MODULE ckernel
#include <boost/test/unit_test.hpp>
