#include "conversation.hpp"

#include <cstdlib>
#include <new>
#include <numeric>
#include <utility>

#include "answer.hpp"
#include "chat_command.hpp"
#include "common/messages.hpp"
#include "line_editor.hpp"
#include "support/extension.hpp"
#include "support/optional_file.hpp"
#include "transcript.hpp"

namespace ck::cli {
namespace {

// No shell has seen this name.
fs::path with_home_folder(const std::string& name) {
  const char* home = std::getenv("HOME");
  return name.starts_with("~/") && home != nullptr ? home + name.substr(1) : name;
}

int64_t tokens_in(const PreparedRequest& request) {
  return std::ssize(request.prompt.tokens) + std::ssize(request.prompt.answer_so_far);
}

class Conversation {
 public:
  Conversation(const TextModels& models, const TextOptions& options, Reporter& reporter)
      : models_(models),
        reporter_(reporter),
        settings_(options.settings),
        transcript_{.system = options.system},
        generator_(models.new_generator(models.largest_context(), 1, 1, reporter)) {}

  void run();

 private:
  int64_t context() const { return generator_->scheduler().context(); }
  PreparedRequest request_within_context(std::string_view question,
                                         const std::vector<TokenId>& answer_so_far);
  void answer(const std::string& question);

  void obey(const ChatCommand& command);
  void require_chat() const;
  void set_system(const std::string& text);
  void save(const std::string& name, bool replaces) const;

  const TextModels& models_;
  Reporter& reporter_;
  RequestSettings settings_;
  Transcript transcript_;
  /// The oldest turns, which the model no longer gets. They are still saved.
  size_t dropped_ = 0;
  std::unique_ptr<Generator> generator_;
  /// After the generator, so that Ctrl-C still ends the process while the weights load.
  Terminal terminal_;
};

void Conversation::run() {
  LineEditor editor(terminal_);
  report("Type a message, or /help. Ctrl-C stops an answer, and Ctrl-D ends the conversation.\n");
  while (const std::optional<std::string> line = editor.read()) {
    if (line->find_first_not_of(" \t\n") == std::string::npos) continue;
    try {
      const std::optional<ChatCommand> command = ChatCommand::parse(*line);
      if (!command) {
        answer(*line);
      } else if (command->kind == ChatCommand::Kind::exit) {
        return;
      } else {
        obey(*command);
      }
    } catch (const Error& error) {
      report(fmt::format("ckrun: {}\n", message_of(error)));
    } catch (const std::bad_alloc&) {
      report("ckrun: out of memory\n");
    }
  }
  report("\n");
}

// All that is left has to be read again once turns go, so enough go to free a quarter of the context. But the
// latest goes only if it must.
PreparedRequest Conversation::request_within_context(std::string_view question,
                                                     const std::vector<TokenId>& answer_so_far) {
  const auto request_from = [&](size_t first) {
    PreparedRequest request = transcript_.request_for(question, first, models_.language(), settings_);
    request.prompt.answer_so_far = answer_so_far;
    return request;
  };
  if (PreparedRequest request = request_from(dropped_); tokens_in(request) < context()) return request;

  const size_t turns = transcript_.turns.size();
  if (const int64_t alone = tokens_in(request_from(turns)); alone >= context()) {
    fail("this message{} takes {} tokens, but the context holds {} with the answer; it is left out",
         transcript_.system ? ", with the system's," : "", alone, context());
  }
  size_t first = dropped_;
  for (size_t last = turns - 1; first < last;) {
    const size_t middle = std::midpoint(first, last);
    if (tokens_in(request_from(middle)) <= context() - context() / 4) {
      last = middle;
    } else {
      first = middle + 1;
    }
  }
  if (tokens_in(request_from(first)) >= context()) first = turns;
  dropped_ = first;
  report(fmt::format("{}[the context of {} tokens is full: the model no longer sees {}]\n",
                     answer_so_far.empty() ? "" : "\n", context(),
                     first == 1 ? "the oldest turn" : fmt::format("the oldest {} turns", first)));
  return request_from(first);
}

void Conversation::answer(const std::string& question) {
  AnswerPrinter printer(reporter_.json() ? AnswerPrinter::Form::nothing : AnswerPrinter::Form::in_parts);
  const auto go_on_from = [&](const std::vector<TokenId>& answer_so_far) {
    const PreparedRequest request = request_within_context(question, answer_so_far);
    check_limit(request, models_.language());
    return generate(*generator_, request, printer, [&] { return terminal_.take_ctrl_c(); });
  };
  Generation result = go_on_from({});
  while (result.finish == Finish::context && dropped_ < transcript_.turns.size()) {
    const Generation before = std::exchange(result, go_on_from(result.tokens));
    result.decode_seconds += before.decode_seconds;
    if (result.scores)
      result.scores->insert(result.scores->begin(), before.scores->begin(), before.scores->end());
  }
  // Or each turn would draw the same numbers.
  if (settings_.seed) ++*settings_.seed;
  const bool is_unanswered = result.finish == Finish::interrupted && result.content.empty();
  if (models_.language().chats() && !is_unanswered)
    transcript_.turns.push_back({question, result.reasoning, result.content});
  show_ending(result, printer, models_.language(), reporter_);
  if (is_unanswered) report("[stopped before the answer began, so this turn is left out]\n");
}

void Conversation::obey(const ChatCommand& command) {
  using Kind = ChatCommand::Kind;
  if (command.kind == Kind::help) report(ChatCommand::help());
  if (command.kind == Kind::system) set_system(command.argument);
  if (command.kind == Kind::save || command.kind == Kind::save_over)
    save(command.argument, command.kind == Kind::save_over);
  if (command.kind == Kind::clear) {
    transcript_.turns.clear();
    dropped_ = 0;
    report("[a new chat begins]\n");
  }
}

void Conversation::require_chat() const {
  if (!models_.language().chats()) fail("this needs a chat template, and none is in use");
}

void Conversation::set_system(const std::string& text) {
  require_chat();
  if (text.empty()) return report(transcript_.system.value_or("[there is no system message]") + "\n");
  if (text == "off") {
    transcript_.system.reset();
    return report("[there is no system message]\n");
  }
  // One that is too long, or that the template refuses, would fail every turn.
  const int64_t size =
      tokens_in(Transcript{.system = text}.request_for("?", 0, models_.language(), settings_));
  if (size >= context())
    fail("this system message takes {} tokens, but the context holds {}", size, context());
  transcript_.system = text;
  report("[the system message is set]\n");
}

void Conversation::save(const std::string& name, bool replaces) const {
  require_chat();
  if (transcript_.turns.empty()) fail("there is nothing to save yet");
  const fs::path path = with_home_folder(name);
  if (path.extension() != ".jsonl") check_extension(path, ".json");
  models_.protect_files_from(path);
  if (!replaces && is_present(path))
    fail("{0} exists; choose another name, or replace it with /save! {0}", name);
  transcript_.save(path);
  report(fmt::format("[saved to {}]\n", path.string()));
}

}  // namespace

void converse(const TextModels& models, const TextOptions& options, Reporter& reporter) {
  Conversation(models, options, reporter).run();
}

}  // namespace ck::cli
