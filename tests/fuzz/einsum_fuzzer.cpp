// The input is an einsum, a semicolon and the sizes.
#include "einsum/expression.hpp"
#include "fuzzer.hpp"
#include "runtime/engine.hpp"

namespace ck::fuzz {

std::vector<std::string> sources() { return {"core/einsum/notation.cpp"}; }

std::vector<std::string> seeds() {
  return {
      "ab,bc,cd->ad;a=3,b=4,c=5,d=6",    "aab,,cB;a=2,b=1,c=64,B=33",
      "abc->cab;a=128,b=96,c=7",         "ab,bc,cd,de,ef,fa,ac,bd,ce,df,ea,fb,ad->;a=2,b=3,c=4,d=5,e=6,f=7",
      "[0,1],[1,2]->[0,2];512,384,1000", "[[0,1],[1,2]->[2,0]],[[2,3]->[3,2]]->[0,3];2,3,4,5"};
}

void run(std::string_view input) {
  static const BackendSet backends = select_backends("scalar");
  const size_t semicolon = input.find(';');
  const einsum::Expression expression =
      einsum::parse(input.substr(0, semicolon), input.substr(semicolon + 1));
  Engine(einsum::build_graph(expression), nullptr, backends).plan({.threads = 3});
}

}  // namespace ck::fuzz
