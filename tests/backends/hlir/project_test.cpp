// Emitted C++ projects, built and run against the double of the SDK.
#include <cmath>
#include <cstring>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "hlir/printers.hpp"
#include "models/reference.hpp"
#include "specimens.hpp"

namespace ck::test {
namespace {

constexpr const char* sdk_headers = CKERNEL_SOURCE "/tests/backends/hlir/sdk/include";
constexpr const char* prompt = "--tokens=5,17,3,99,42,8,61,0,23,77,14";

void require_success(const Words& command) {
  const Outcome outcome = run(command);
  BOOST_TEST_REQUIRE(outcome.code == 0, outcome.out << outcome.err);
}

/// Quicker than CMake: one file of sources, and the project's fixed part as the build has compiled it.
void compile(const TempDir& dir, const std::string& source) {
  const std::string include = fmt::format("-I{}", sdk_headers);
  const std::string libraries = "-L" CKERNEL_TESTS_BUILD;
  require_success({CKERNEL_CXX, "-std=c++14", "-Wall", "-Werror", "-D_GLIBCXX_USE_CXX11_ABI=0",
                   include + "/hlir/builder", "-I", fs::path(CKERNEL_SOURCE) / "backends/hlir/project",
                   dir.write("all.cpp", source), "-o", dir.path() / "model", libraries, libraries + "/sdk",
                   "-lhlir_project", "-ldtu_sdk", "-ltopsrt"});
}

double largest_relative_error(const std::string& ours, const Tensor& expected) {
  BOOST_TEST_REQUIRE(ours.size() == expected.bytes.size());
  std::vector<float> a(element_count(expected.shape));
  std::vector<float> b(a.size());
  std::memcpy(a.data(), ours.data(), expected.bytes.size());
  std::memcpy(b.data(), expected.bytes.data(), expected.bytes.size());
  double error = 0;
  double scale = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i])) return INFINITY;
    error = std::max<double>(error, std::abs(a[i] - b[i]));
    scale = std::max<double>(scale, std::abs(b[i]));
  }
  return error / scale;
}

/// The calls that the double has logged, with their details.
std::multiset<std::string> calls_in(const std::string& log) {
  std::multiset<std::string> calls;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) calls.insert(line.substr(std::strlen("call ")));
  return calls;
}

class Project {
 public:
  /// `options` go to ckgraph and to ckrun, and `more` to ckgraph alone.
  Project(fs::path model, Words options, Words more = {})
      : model_(std::move(model)), options_(std::move(options)) {
    more.insert(more.end(), options_.begin(), options_.end());
    call_for_json(emit_command(model_, "cpp", dir.path(), more));
    std::erase_if(more, [](const std::string& word) { return word.starts_with("--set"); });
    call_for_json(emit_command(model_, "mlir", dir.path() / "text", more));
  }

  void build_directly() const {
    std::string source = "#include \"model.cpp\"\n";
    for (const Json& program : programs()) source += fmt::format("#include {}\n", program.at("file").dump());
    compile(dir, source);
  }

  Outcome execute(Words words) const {
    words.insert(words.begin(), {dir.path() / "model", "--weights", dir.path() / "weights.safetensors"});
    return run(words);
  }

  Json run_scalar(Words words) const {
    words.insert(words.begin(), {"ckrun", model_, "--backend=scalar"});
    words.insert(words.end(), options_.begin(), options_.end());
    return call_for_json(words);
  }

  std::vector<Json> programs() const {
    return Json::load(dir.path() / "manifest.json").at("programs").items();
  }

  void check_op_lists() const {
    for (const Json& program : programs()) {
      const std::string name(program.at("name").string());
      BOOST_TEST(same_ir(execute({"--dump", name}).out, content_of(dir.path() / "text" / (name + ".mlir"))));
    }
  }

  void check_generation() const {
    Ids tokens = ids_of(run_scalar({prompt, "--max-tokens=5"}).at("tokens"));
    const Outcome ours = execute({prompt, "--max-tokens=5", "--logits", dir.path() / "logits"});
    BOOST_TEST_REQUIRE(ours.out == fmt::format("{}\n", fmt::join(tokens, ",")));

    tokens.pop_back();
    run_scalar({fmt::format("{},{}", prompt, fmt::join(tokens, ",")), "--logits", dir.path() / "expected"});
    const Tensor logits = read_tensors(dir.path() / "expected").at("logits");
    BOOST_TEST(largest_relative_error(content_of(dir.path() / "logits"), logits) < 1e-4);
  }

  TempDir dir;

 private:
  fs::path model_;
  Words options_;
};

void check_failures(const Project& project) {
  std::set<std::string> functions;
  for (const std::string& call : calls_in(project.execute({"--tokens=1", "--max-tokens=1"}).err))
    functions.insert(call.substr(0, call.find(' ')));
  BOOST_TEST(functions.size() == 17);
  for (const std::string& function : functions) {
    const ScopedEnv failing("TOPS_DOUBLE_FAIL", function.c_str());
    const Outcome outcome = project.execute({"--tokens=1", "--max-tokens=1"});
    BOOST_TEST(outcome.code == 1);
    BOOST_TEST(contains(outcome.err, "model: " + function + " failed with code 1"));
  }

  const std::vector<std::tuple<int, std::string, Words>> requests{
      {1, "input 'tokens': 101 is not from 0 to 100", {"--tokens=1,101"}},
      {1, "do not fit the context of 16", {"--tokens=1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1"}},
      {1, "its size is not that of", {prompt, "--weights", project.dir.path() / "manifest.json"}},
      {2, "not a whole number", {"--tokens=1,x"}},
      {2, "give one of", {}},
  };
  for (const auto& [code, message, words] : requests) {
    const Outcome outcome = project.execute(words);
    BOOST_TEST(outcome.code == code);
    BOOST_TEST(contains(outcome.err, message));
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_project_builds_with_cmake_and_its_settings_stay_text) {
  const TempDir elsewhere;
  const fs::path include = elsewhere.path() / "an sdk ${CMAKE_SOURCE_DIR} @x@ \")";
  fs::create_directory_symlink(sdk_headers, include);
  const std::string arch = R"(gcu"}; \ */ ??)"
                           "/";
  const Project project(
      fixture("models/gpt2"), {"--dtype=fp32", "--context=16"},
      {"--tokens=4", "--set=arch=" + arch, "--set=resource=2c24s", "--set=include=" + include.string()});
  const std::string folder = project.dir.path();
  require_success({CKERNEL_CMAKE, "-S", folder, "-B", folder, "-G", CKERNEL_GENERATOR,
                   std::string("-DCMAKE_CXX_COMPILER=") + CKERNEL_CXX,
                   std::string("-DCMAKE_LIBRARY_PATH=") + CKERNEL_TESTS_BUILD "/sdk"});
  require_success({CKERNEL_CMAKE, "--build", folder});
  project.check_op_lists();
  project.check_generation();
  check_failures(project);

  // Two more steps copy two ids and positions in and two rows of logits out, and allocate nothing.
  const auto brief = calls_in(project.execute({prompt, "--max-tokens=1"}).err);
  const auto longer = calls_in(project.execute({prompt, "--max-tokens=3"}).err);
  BOOST_TEST(brief.count("topsgraphCompileProgram [-arch=" + arch +
                         "][-resource=2c24s][-hlir=tops-hlir-pipeline{}]") == 2);
  std::set<std::string> more;
  std::ranges::set_difference(longer, brief, std::inserter(more, more.end()));
  BOOST_TEST((more == std::set<std::string>{"topsLaunchExecutableV2 ", "topsMemcpyAsync 4",
                                            "topsMemcpyAsync 404", "topsStreamSynchronize "}));

  const std::string to_the_end = project.execute({prompt}).out;
  BOOST_TEST(to_the_end ==
             fmt::format("{}\n", fmt::join(ids_of(project.run_scalar({prompt}).at("tokens")), ",")));
  const std::string first = to_the_end.substr(0, to_the_end.find(','));
  BOOST_TEST(project.execute({prompt, "--stop", first}).out == first + "\n");
}

BOOST_AUTO_TEST_CASE(the_other_families_build_the_same_ops_and_generate_the_same_tokens) {
  const std::map<std::string, std::string> dtypes{
      {"llama3", "fp32"}, {"mistral", "bf16"}, {"qwen2", "bf16"}, {"qwen3", "fp32"}};
  for (const auto& [family, dtype] : dtypes) {
    BOOST_TEST_INFO_SCOPE(family);
    const Project project(
        fixture("models/" + family),
        {"--dtype=" + dtype, family == "mistral" ? "--kv-dtype=fp16" : "--kv-dtype=fp32", "--context=20"},
        {"--tokens=4"});
    project.build_directly();
    project.check_op_lists();
    project.check_generation();
  }
}

// Phi's answer crosses LongRoPE's limit. Between them, these have every op of the dense families.
BOOST_AUTO_TEST_CASE(projects_give_the_logits_and_greedy_tokens_of_transformers) {
  for (const std::string family : {"phi3_crossing", "ministral3", "gemma4_e4b"}) {
    BOOST_TEST_INFO_SCOPE(family);
    const Reference reference(fixture("families/" + family));
    const Project project(reference.folder, {"--dtype=fp32", "--context=64"}, {"--tokens=16"});
    project.build_directly();
    project.check_op_lists();
    const std::string tokens = fmt::format("--tokens={}", fmt::join(reference.prompt(), ","));
    const fs::path logits = project.dir.path() / "logits";
    project.execute({tokens, "--max-tokens=1", "--logits", logits});
    const std::span<const float> expected = values_of<float>(reference.tensors.at("logits"));
    const std::string bytes = content_of(logits);
    BOOST_TEST_REQUIRE(bytes.size() == expected.size_bytes());
    std::vector<float> ours(expected.size());
    std::memcpy(ours.data(), bytes.data(), bytes.size());
    BOOST_TEST(relative_rms(ours, expected) < 1e-4);
    BOOST_TEST(project.execute({tokens, fmt::format("--max-tokens={}", reference.greedy().size())}).out ==
               fmt::format("{}\n", fmt::join(reference.greedy(), ",")));
  }
}

BOOST_AUTO_TEST_CASE(any_graph_runs_from_files_whatever_its_names) {
  const Project project(fixture("hlir/ops.json"), {"--random-weights=1"});
  project.build_directly();
  project.check_op_lists();

  std::vector<float> x(5 * 12);
  for (size_t i = 0; i < x.size(); ++i) x[i] = 3 * std::sin(static_cast<float>(i + 1));
  const std::vector<int32_t> positions{4, 0, 7, 4, 1};
  const fs::path& folder = project.dir.path();
  ByName<Tensor> inputs;
  Words words;
  const auto add_input = [&](const std::string& name, DType dtype, const Shape& shape,
                             std::span<const std::byte> bytes) {
    inputs[name] = {dtype, shape, {bytes.begin(), bytes.end()}};
    words.insert(
        words.end(),
        {"--in", project.dir.write(name, {reinterpret_cast<const char*>(bytes.data()), bytes.size()})});
  };
  add_input("x", DType::fp32, {5, 12}, std::as_bytes(std::span(x)));
  add_input("positions", DType::int32, {5}, std::as_bytes(std::span(positions)));
  write_tensors(folder / "in", inputs);
  project.run_scalar({"--inputs", folder / "in", "--outputs", folder / "out"});
  const ByName<Tensor> expected = read_tensors(folder / "out");

  for (size_t i = 0; i < expected.size(); ++i)
    words.insert(words.end(), {"--out", folder / std::to_string(i)});
  BOOST_TEST_REQUIRE(project.execute(words).code == 0);
  const std::vector<Json> ports = project.programs().at(0).at("outputs").items();
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string name(ports.at(i).at("name").string());
    BOOST_TEST(largest_relative_error(content_of(folder / std::to_string(i)), expected.at(name)) < 1e-5,
               name);
  }
}

BOOST_AUTO_TEST_CASE(the_builder_calls_for_the_modules_of_the_manual_give_its_text) {
  std::string source = "#include <cstdio>\n#include \"scope.hpp\"\n";
  std::string calls;
  std::string expected;
  for (const Specimen& specimen : specimens) {
    hlir::Module module;
    specimen.build(module);
    source += print_builder_calls(module, specimen.name);
    calls += fmt::format("{{ Scope s; {}::build(s); std::puts(s.handle()->GetModuleStr().c_str()); }}\n",
                         specimen.name);
    expected += content_of(fixture(fmt::format("hlir/{}.mlir", specimen.name)));
  }
  const TempDir dir;
  compile(dir, source + "int main() {\n" + calls + "}\n");
  BOOST_TEST(same_ir(run({dir.path() / "model"}).out, expected));
}

}  // namespace ck::test
