#include "language/chat_formats.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "support/error.hpp"

namespace ck::gguf {
namespace {

/// The members are Jinja expressions over a message's `role`, its `text`, that text `trimmed`, and `opens`:
/// whether it is the first, or follows a reply.
struct ChatFormat {
  std::string_view name;
  std::string_view system;
  /// Empty where `system` serves for every role.
  std::string_view user, assistant;
  std::string_view before_each = "''";
  std::string_view generation_prompt = "''";
};

constexpr std::string_view llama2_system = R"('<<SYS>>\n' + text + '\n<</SYS>>\n\n')";
constexpr std::string_view llama2_user = "text + ' [/INST]'";
constexpr std::string_view closed_reply = "text + '</s>'";
constexpr std::string_view spaced_instruction = "'[INST] ' if opens else ''";
constexpr std::string_view own_paragraph = R"(text + '\n\n')";
constexpr std::string_view vicuna_user = R"('USER: ' + text + '\n')";
constexpr std::string_view vicuna_reply = R"('ASSISTANT: ' + text + '</s>\n')";

// The formats of models of the architectures that are supported.
constexpr auto chat_formats = std::to_array<ChatFormat>({
    {.name = "chatml",
     .system = R"('<|im_start|>' + role + '\n' + text + '<|im_end|>\n')",
     .generation_prompt = R"('<|im_start|>assistant\n')"},
    {"deepseek3", own_paragraph, "'<｜User｜>' + text", "'<｜Assistant｜>' + text + '<｜end▁of▁sentence｜>'",
     "''", "'<｜Assistant｜>'"},
    {"llama2", R"(text + '\n')", llama2_user, closed_reply, spaced_instruction},
    {"llama2-sys", llama2_system, llama2_user, closed_reply, spaced_instruction},
    {"llama2-sys-bos", llama2_system, llama2_user, closed_reply,
     "('[INST] ' if loop.first else '<s>[INST] ') if opens else ''"},
    {"llama2-sys-strip", R"('<<SYS>>\n' + trimmed + '\n<</SYS>>\n\n')", "trimmed + ' [/INST]'",
     "trimmed + '</s>'", spaced_instruction},
    {.name = "llama3",
     .system = R"('<|start_header_id|>' + role + '<|end_header_id|>\n\n' + trimmed + '<|eot_id|>')",
     .generation_prompt = R"('<|start_header_id|>assistant<|end_header_id|>\n\n')"},
    {"mistral-v1", own_paragraph, llama2_user, "' ' + text + '</s>'", "' [INST] ' if opens else ''"},
    {"mistral-v3", own_paragraph, "text + '[/INST]'", "' ' + trimmed + '</s>'", spaced_instruction},
    {"mistral-v3-tekken", own_paragraph, "text + '[/INST]'", closed_reply, "'[INST]' if opens else ''"},
    {"mistral-v7", "'[SYSTEM_PROMPT] ' + text + '[/SYSTEM_PROMPT]'", "'[INST] ' + text + '[/INST]'",
     "' ' + text + '</s>'"},
    {"mistral-v7-tekken", "'[SYSTEM_PROMPT]' + text + '[/SYSTEM_PROMPT]'", "'[INST]' + text + '[/INST]'",
     closed_reply},
    {.name = "monarch",
     .system = R"(role + '\n' + text + '</s>\n')",
     .before_each = "'' if loop.first else '<s>'",
     .generation_prompt = R"('<s>assistant\n')"},
    {"openchat", "text + '<|end_of_turn|>'", "'GPT4 Correct User: ' + text + '<|end_of_turn|>'",
     "'GPT4 Correct Assistant: ' + text + '<|end_of_turn|>'", "''", "'GPT4 Correct Assistant:'"},
    {"vicuna", own_paragraph, vicuna_user, vicuna_reply, "''", "'ASSISTANT:'"},
    {"vicuna-orca", R"('SYSTEM: ' + text + '\n')", vicuna_user, vicuna_reply, "''", "'ASSISTANT:'"},
    {.name = "zephyr",
     .system = R"('<|' + role + '|>\n' + text + '<|endoftext|>\n')",
     .generation_prompt = R"('<|assistant|>\n')"},
});

std::string printing(std::string_view expression) { return "{{ " + std::string(expression) + " }}"; }

// For any other role, llama.cpp drops the message or takes it for a reply.
std::string turn_of(const ChatFormat& format) {
  if (format.user.empty()) return printing(format.system);
  return "{% if role == 'system' %}" + printing(format.system) + "{% elif role == 'user' %}" +
         printing(format.user) + "{% elif role == 'assistant' %}" + printing(format.assistant) +
         "{% else %}{{ raise_exception('this format has no role ' + role) }}{% endif %}";
}

}  // namespace

bool is_format_name(std::string_view chat_template) {
  return chat_template.find("{{") == std::string_view::npos &&
         chat_template.find("{%") == std::string_view::npos;
}

std::string template_of_format(std::string_view name) {
  const auto* format = std::ranges::find(chat_formats, name, &ChatFormat::name);
  if (format == chat_formats.end()) {
    std::array<std::string_view, chat_formats.size()> known;
    std::ranges::transform(chat_formats, known.begin(), &ChatFormat::name);
    fail("\"{:.80}\" is neither a template nor a supported format; these are: {}", name,
         fmt::join(known, ", "));
  }
  return "{% for message in messages %}{% set role = message.role %}{% set text = message.content %}"
         R"({% set trimmed = text.strip(' \t\n\v\f\r') %})"
         "{% set opens = loop.first or messages[loop.index0 - 1].role == 'assistant' %}" +
         printing(format->before_each) + turn_of(*format) + "{% endfor %}{% if add_generation_prompt %}" +
         printing(format->generation_prompt) + "{% endif %}";
}

}  // namespace ck::gguf
