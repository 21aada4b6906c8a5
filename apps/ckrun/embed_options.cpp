#include "embed_options.hpp"

#include <algorithm>
#include <cctype>

namespace ck::cli {
namespace {

bool parse_line_format(const std::string& name) {
  if (name != "text" && name != "jsonl") fail("expected text or jsonl, found '{}'", name);
  return name == "jsonl";
}

}  // namespace

void EmbedOptions::add_to(CommandLine& line) {
  line.section("Embeddings, reranking and classification");
  line.text("embed", "FILE", file,
            "Give each line's vector or scores as a line of JSON; - is standard input");
  line.option(
      "embed-format", "KIND", [this](const std::string& name) { json_lines = parse_line_format(name); },
      "text or jsonl. Default: jsonl for a .jsonl or .ndjson file, else text");
  line.text("field", "KEY", field, "Where a JSON line has its text. Default: text");
  line.text("query", "TEXT", query, "For a reranker: score each text as an answer to this");
  line.text("prompt-name", "NAME", prompt_name,
            "Put this prompt of the model, such as query, before each text");
  line.text("prefix", "TEXT", input.prompt, "Put this before each text, in place of the model's prompt");
  line.integer("max-length", input.max_length, 1, max_count,
               "Cut texts to N tokens. Default: the model's own");
  line.integer("dimensions", result.dimensions, 1, max_count, "Keep the first N numbers of each vector");
  line.flag("normalize", result.normalize, "Give vectors length 1, even if the model does not");
  line.flag("raw-scores", result.raw_scores, "Give logits, without the model's sigmoid or softmax");
}

void EmbedOptions::check() const {
  const std::pair<const char*, bool> given[] = {{"embed-format", json_lines.has_value()},
                                                {"field", !field.empty()},
                                                {"query", query.has_value()},
                                                {"prompt-name", !prompt_name.empty()},
                                                {"prefix", input.prompt.has_value()},
                                                {"max-length", input.max_length != 0},
                                                {"dimensions", result.dimensions != 0},
                                                {"normalize", result.normalize},
                                                {"raw-scores", result.raw_scores}};
  for (const auto& [name, is_given] : given) {
    if (is_given && file.empty()) throw UsageError(fmt::format("--{} needs --embed", name));
  }
  if (input.prompt && !prompt_name.empty()) throw UsageError("--prefix and --prompt-name exclude each other");
  if (!field.empty() && !reads_json()) throw UsageError("--field goes with --embed-format jsonl");
}

bool EmbedOptions::reads_json() const {
  std::string extension = fs::path(file).extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return json_lines.value_or(extension == ".jsonl" || extension == ".ndjson" || !field.empty());
}

InputOptions EmbedOptions::input_for(const EncoderLanguage& language) const {
  if (!language.gives_scores() && (query || result.raw_scores)) {
    throw UsageError(fmt::format("--{} is for a model that gives scores, and this one gives vectors",
                                 query ? "query" : "raw-scores"));
  }
  try {
    InputOptions options = input;
    if (!prompt_name.empty()) options.prompt = language.prompt_named(prompt_name);
    language.check(options);
    const EncoderJob checked(language, {}, result);
    return options;
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace ck::cli
