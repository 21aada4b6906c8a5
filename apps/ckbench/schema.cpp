#include <algorithm>
#include <limits>
#include <numeric>

#include <boost/json/value.hpp>

#include "bench.hpp"
#include "grammar/matcher.hpp"
#include "language/language.hpp"
#include "model/model.hpp"
#include "support/json_format.hpp"
#include "support/text_file.hpp"

namespace ck::cli {
namespace {

struct SchemaCase {
  std::string name;
  Json schema;
  std::string answer;
};

std::vector<SchemaCase> standard_schemas() {
  std::string prose;
  for (int i = 0; i < 6; ++i)
    prose +=
        "The committee met on Tuesday to discuss the budget, and agreed to open the library before winter. ";
  prose = '"' + prose + '"';
  const std::string record = R"({
  "name": "Ada Lovelace", "age": 36, "email": "ada@example.org", "born": "1815-12-10", "score": 9.75,
  "role": "admin", "tags": ["mathematics", "engines"], "page": "https://example.org/people/ada?tab=notes"
})";
  const auto parsed = [](std::string_view text) { return Json::parse(text, "schema"); };
  return {
      {"record", parsed(R"({"type": "object", "required": ["name", "age"], "properties": {
              "name": {"type": "string"}, "age": {"type": "integer", "minimum": 0, "maximum": 150},
              "email": {"type": "string", "format": "email"}, "born": {"type": "string", "format": "date"},
              "score": {"type": "number"}, "role": {"enum": ["admin", "user"]},
              "tags": {"type": "array", "items": {"type": "string"}}, "page": {"type": "string", "format": "uri"}}})"),
       record},
      {"any object", parsed(R"({"type": "object"})"), record},
      {"string", parsed(R"({"type": "string"})"), prose},
      {"string with maxLength", parsed(R"({"type": "string", "maxLength": 1000})"), prose},
      {"string with pattern", parsed(R"({"type": "string", "pattern": "^[A-Za-z ,.]{1,1000}$"})"), prose}};
}

/// For each token, the least time of its mask and its acceptance. Each run starts with a new matcher.
std::vector<double> time_masks(const std::shared_ptr<const grammar::Grammar>& rules,
                               const Tokenizer& tokenizer, const grammar::Vocabulary& vocabulary,
                               const std::string& answer) {
  constexpr int runs = 7;
  const std::vector<TokenId> tokens = tokenizer.encode(answer, {.add_special_tokens = false});
  if (tokens.empty()) fail("the answer is empty");
  std::vector<double> seconds(tokens.size(), std::numeric_limits<double>::infinity());
  std::vector<float> logits(tokenizer.size());
  for (int run = 0; run < runs; ++run) {
    grammar::Matcher matcher(rules, vocabulary, {.starts_text = true});
    for (size_t i = 0; i < tokens.size(); ++i) {
      const auto step = [&] {
        matcher.mask(logits);
        if (!matcher.accept(tokens[i]))
          fail("the schema allows no answer that starts with {}",
               tokenizer.decode(std::span(tokens).first(i + 1)));
      };
      seconds[i] = std::min(seconds[i], seconds_for(step));
    }
  }
  return seconds;
}

}  // namespace

int bench_schema(const Arguments& arguments) {
  CommandLine line("ckbench schema MODEL [--schema FILE --answer FILE]",
                   "Times the masks of a JSON Schema along an answer, or of five standard ones.");
  std::string model;
  fs::path schema;
  fs::path answer;
  bool json = false;
  line.positional(model);
  line.text("schema", "FILE", schema, "A JSON Schema");
  line.text("answer", "FILE", answer, "A JSON text that it allows");
  line.flag("json", json, "Print the result as JSON");
  if (!line.parse(arguments)) return success;
  if (model.empty()) throw UsageError("a MODEL is needed");
  if (schema.empty() != answer.empty()) throw UsageError("--schema and --answer need each other");
  const std::vector<SchemaCase> cases =
      schema.empty() ? standard_schemas()
                     : std::vector{SchemaCase{schema.string(), Json::load(schema),
                                              read_text(answer, Json::max_file_bytes)}};

  const Tokenizer tokenizer =
      tokenizer_at(fs::exists(model) ? fs::path(model) : open_model(model, {}).folder);
  const grammar::Vocabulary vocabulary(tokenizer);
  const double index_seconds = seconds_for([&] { vocabulary.index(); });
  std::string table = fmt::format("{} tokens, indexed in {:.0f} ms\n{:>10} {:>9} {:>10}\n", tokenizer.size(),
                                  index_seconds * 1e3, "compile ms", "mean ms", "longest ms");
  boost::json::array rows;
  for (const SchemaCase& one : cases) {
    grammar::Builder builder;
    grammar::Rule value{};
    const double compile_seconds = seconds_for([&] { value = builder.json(one.schema); });
    const grammar::Rule root = builder.sequence({value, builder.whitespace()});
    const std::vector<double> seconds =
        time_masks(std::move(builder).finish(root), tokenizer, vocabulary, one.answer);
    const double mean = std::reduce(seconds.begin(), seconds.end()) / static_cast<double>(seconds.size());
    const double longest = std::ranges::max(seconds);
    rows.push_back({{"case", one.name},
                    {"compile_seconds", compile_seconds},
                    {"mean_seconds", mean},
                    {"longest_seconds", longest}});
    table += fmt::format("{:10.2f} {:9.3f} {:10.3f}  {}\n", compile_seconds * 1e3, mean * 1e3, longest * 1e3,
                         one.name);
  }
  print(json ? format_json({{"tokens", tokenizer.size()}, {"index_seconds", index_seconds}, {"cases", rows}})
             : table);
  return success;
}

}  // namespace ck::cli
