#include "language/reply_formats.hpp"

#include <cctype>

namespace ck {
namespace {

/// `{"name": "f", "arguments": {...}`, after its opening brace and without its last.
CallFormat with_json_envelope(CallFormat format) {
  format.head = R"(~"name"~: ")";
  format.middles = {R"("~, "arguments"~: )"};
  format.no_arguments = "\"";
  return format;
}

/// A JSON list of those after a tag.
CallFormat with_json_list(CallFormat format) {
  format.openers = {format.tag + "[", format.tag + " [", format.tag + "\n["};
  format = with_json_envelope(std::move(format));
  format.head = "~{" + format.head;
  for (std::string& tail : format.tails) tail += "~}";
  format.separator = "~, ";
  format.closer = "~]" + format.closer;
  return format;
}

std::vector<CallFormat> all_call_formats() {
  return {
      with_json_envelope({.name = "hermes",
                          .tag = "<tool_call>",
                          .openers = {"<tool_call>\n{", "<tool_call>{", "<tool_call> {", "<tool_call>\n\n{"},
                          .tails = {"~}\n</tool_call>"},
                          .told_by = "<tool_call>"}),
      {.name = "qwen-xml",
       .tag = "<tool_call>",
       .openers = {"<tool_call>\n<function=", "<tool_call><function="},
       .middles = {">"},
       .notation = Notation::tags,
       .tails = {"\n</tool_call>"}},
      {.name = "llama3",
       .openers = {R"({"name": ")", R"({"name":")", R"({"type": "function", "name": ")"},
       .middles = {R"("~, "parameters"~: )"},
       .no_arguments = "\"",
       .tails = {"~}"},
       .prelude = "<|python_tag|>",
       .has_one_call = true},
      with_json_list({.name = "mistral-list",
                      .tag = "[TOOL_CALLS]",
                      .tails = {"", R"(~, "id"~: "*********")"},
                      .has_short_ids = true}),
      {.name = "mistral",
       .tag = "[TOOL_CALLS]",
       .openers = {"[TOOL_CALLS]"},
       .middles = {"[ARGS]~"},
       .has_short_ids = true},
      {.name = "mistral-ids",
       .tag = "[TOOL_CALLS]",
       .openers = {"[TOOL_CALLS]"},
       .middles = {"[CALL_ID]*********[ARGS]~"},
       .has_short_ids = true},
      with_json_list({.name = "phi4",
                      .tag = "<|tool_call|>",
                      .closer = "~<|/tool_call|>",
                      .known_by = "<|/tool_call|>"}),
      with_json_list({.name = "granite3", .tag = "<|tool_call|>", .known_by = "<|tool_call|>"}),
      {.name = "gemma4",
       .tag = "<|tool_call>",
       .openers = {"<|tool_call>call:"},
       .notation = Notation::bare_keys,
       .tails = {"<tool_call|>"},
       .quote = "<|\"|>"},
      {.name = "lfm2",
       .tag = "<|tool_call_start|>",
       .openers = {"<|tool_call_start|>["},
       .head = "~",
       .notation = Notation::python,
       .separator = "~, ",
       .closer = "~]<|tool_call_end|>",
       .known_by = "<|tool_call_start|>"},
      {.name = "channels",
       .openers = {"<|channel|>commentary to=functions.", " to=functions.",
                   "<|channel|>analysis to=functions."},
       .middles = {"~<|constrain|>json<|message|>~", "^json<|message|>~", "<|message|>~",
                   "<|channel|>commentary json<|message|>~",
                   "<|channel|>commentary <|constrain|>json<|message|>~"},
       .is_in_channels = true,
       .has_one_call = true},
  };
}

}  // namespace

std::span<const CallFormat> call_formats() {
  static const std::vector<CallFormat> formats = all_call_formats();
  return formats;
}

bool is_name_character(char byte) {
  return std::isalnum(static_cast<uint8_t>(byte)) != 0 ||
         std::string_view("_-.:/").find(byte) != std::string_view::npos;
}

ReasoningFormat ReasoningFormat::of(const Tokenizer& tokenizer) {
  const auto has = [&](const auto&... tokens) { return (tokenizer.find(tokens).has_value() && ...); };
  if (const Channels tokens; has(tokens.start, tokens.channel, tokens.message, tokens.end))
    return {"", "", tokens};
  if (has("<|channel>", "<channel|>")) return {"<|channel>thought", "<channel|>"};
  if (has("[THINK]", "[/THINK]")) return {"[THINK]", "[/THINK]"};
  return {"<think>", "</think>"};
}

ReplySyntax::ReplySyntax(const Tokenizer& tokenizer, bool is_chat, const CallFormat* call_format)
    : markers(tokenizer) {
  if (!is_chat) return;
  const auto encode = [&](auto&... texts) { ((texts = markers.encode(texts)), ...); };
  reasoning = ReasoningFormat::of(tokenizer);
  encode(reasoning.open, reasoning.close);
  if (std::optional<Channels>& tokens = reasoning.channels)
    encode(tokens->start, tokens->channel, tokens->constrain, tokens->message, tokens->end);
  if (call_format == nullptr) return;
  calls = *call_format;
  encode(calls->tag, calls->head, calls->separator, calls->closer, calls->quote, calls->prelude);
  for (std::vector<std::string>* texts : {&calls->openers, &calls->middles, &calls->tails}) {
    for (std::string& text : *texts) encode(text);
  }
}

}  // namespace ck
