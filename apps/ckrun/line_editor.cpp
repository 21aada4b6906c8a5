#include "line_editor.hpp"

#include <histedit.h>

#include <algorithm>
#include <clocale>
#include <new>
#include <string_view>
#include <utility>

#include "keys.hpp"

namespace ck::cli {

class LineEditor::Editing {
 public:
  explicit Editing(Terminal& terminal);
  std::optional<std::string> read();

 private:
  /// How the line is to be drawn again, such as CC_REFRESH.
  using Redraw = unsigned char;
  static constexpr int history_size = 1000;

  static Editing& of(EditLine* editor);
  template <Redraw (Editing::*action)()>
  void bind(const wchar_t* name, wchar_t key);
  void bind(wchar_t key, const wchar_t* name);
  bool next_key(wchar_t& key);

  std::wstring_view line() const;
  size_t cursor() const;
  Redraw move_to(size_t place);
  Redraw insert_text();
  Redraw go_up();
  Redraw go_down();
  bool shows_recalled_line() const;
  const wchar_t* remembered(int age) const;
  Redraw recall(int age);

  Terminal& terminal_;
  std::unique_ptr<HistoryW, decltype(&history_wend)> history_{history_winit(), history_wend};
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{nullptr, el_end};
  std::wstring prompt_ = L"> ";
  /// What libedit has yet to get of it.
  Keystroke keystroke_;
  /// The line as it was at Ctrl-C.
  std::optional<std::wstring> cancelled_;
  /// Of the line in the history that is shown. 0 is the new line, which meanwhile waits in `draft_`.
  int age_ = 0;
  std::wstring draft_;
};

LineEditor::Editing::Editing(Terminal& terminal) : terminal_(terminal) {
  // Whatever the user's locale says, as it is often unset in a container or over ssh.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  editor_.reset(el_init("ckrun", stdin, terminal.screen(), stderr));
  if (!editor_ || !history_) throw std::bad_alloc();
  HistEventW event{};
  history_w(history_.get(), &event, H_SETSIZE, history_size);
  history_w(history_.get(), &event, H_SETUNIQUE, 1);

  EditLine* editor = editor_.get();
  el_wset(editor, EL_CLIENTDATA, this);
  el_wset(editor, EL_EDITOR, L"emacs");
  el_wset(editor, EL_HIST, history_w, history_.get());
  el_wset(editor, EL_PROMPT, +[](EditLine* asking) { return of(asking).prompt_.data(); });
  el_wset(
      editor, EL_GETCFN, +[](EditLine* asking, wchar_t* key) { return of(asking).next_key(*key) ? 1 : 0; });
  // Both while editing and between lines. As a key, Ctrl-C keeps its place among the others, and spares the
  // rest of a pipeline.
  for (const wchar_t* mode : {L"-d", L"-x"})
    el_wset(editor, EL_SETTY, mode, L"-icanon", L"-echo", L"-iexten", L"-icrnl", L"-inlcr", L"intr=",
            nullptr);

  bind<&Editing::insert_text>(L"insert-text", keys::insert_text);
  bind<&Editing::go_up>(L"go-up", keys::up);
  bind<&Editing::go_down>(L"go-down", keys::down);
  bind(keys::delete_next, L"ed-delete-next-char");
  el_wset(editor, EL_BIND, L"^W", L"ed-delete-prev-word", nullptr);
  el_wset(editor, EL_BIND, L"^R", L"em-inc-search-prev", nullptr);
}

LineEditor::Editing& LineEditor::Editing::of(EditLine* editor) {
  void* self = nullptr;
  el_wget(editor, EL_CLIENTDATA, &self);
  return *static_cast<Editing*>(self);
}

template <LineEditor::Editing::Redraw (LineEditor::Editing::*action)()>
void LineEditor::Editing::bind(const wchar_t* name, wchar_t key) {
  el_wset(
      editor_.get(), EL_ADDFN, name, name, +[](EditLine* editor, wint_t) { return (of(editor).*action)(); });
  bind(key, name);
}

void LineEditor::Editing::bind(wchar_t key, const wchar_t* name) {
  el_wset(editor_.get(), EL_BIND, std::wstring(1, key).c_str(), name, nullptr);
}

bool LineEditor::Editing::next_key(wchar_t& key) {
  while (keystroke_.keys.empty()) {
    const Terminal::Event event = terminal_.wait();
    if (event == Terminal::Event::closed) return false;
    if (event == Terminal::Event::typed) keystroke_ = read_keystroke(terminal_);
    if (event == Terminal::Event::resized) el_resize(editor_.get());
    if (event == Terminal::Event::resumed) {
      std::fputs("\r", terminal_.screen());
      el_wset(editor_.get(), EL_REFRESH);
    }
    if (keystroke_.keys.starts_with(Terminal::ctrl_c)) {
      cancelled_ = line();
      keystroke_ = {{keys::end, keys::insert_text, L'\n'}, L"^C"};
    }
  }
  key = keystroke_.keys.front();
  keystroke_.keys.erase(0, 1);
  return true;
}

std::wstring_view LineEditor::Editing::line() const {
  const LineInfoW* shown = el_wline(editor_.get());
  return {shown->buffer, shown->lastchar};
}

size_t LineEditor::Editing::cursor() const { return el_wline(editor_.get())->cursor - line().data(); }

LineEditor::Editing::Redraw LineEditor::Editing::move_to(size_t place) {
  el_cursor(editor_.get(), static_cast<int>(place) - static_cast<int>(cursor()));
  return CC_CURSOR;
}

LineEditor::Editing::Redraw LineEditor::Editing::insert_text() {
  el_winsertstr(editor_.get(), std::exchange(keystroke_.text, {}).c_str());
  return CC_REFRESH;
}

// Up and Down move among the rows of a message, and from its first and last into the history.
LineEditor::Editing::Redraw LineEditor::Editing::go_up() {
  const size_t row = line().substr(0, cursor()).rfind(L'\n') + 1;
  if (row == 0 || shows_recalled_line()) return recall(age_ + 1);
  const size_t row_above = line().substr(0, row - 1).rfind(L'\n') + 1;
  return move_to(std::min(row_above + cursor() - row, row - 1));
}

LineEditor::Editing::Redraw LineEditor::Editing::go_down() {
  const size_t row = line().substr(0, cursor()).rfind(L'\n') + 1;
  const size_t row_below = line().find(L'\n', cursor()) + 1;
  if (row_below == 0 || shows_recalled_line()) return recall(age_ - 1);
  return move_to(std::min({row_below + cursor() - row, line().find(L'\n', row_below), line().size()}));
}

bool LineEditor::Editing::shows_recalled_line() const { return age_ > 0 && line() == remembered(age_); }

const wchar_t* LineEditor::Editing::remembered(int age) const {
  HistEventW event{};
  for (int i = 0; i < age; ++i) {
    if (history_w(history_.get(), &event, i == 0 ? H_FIRST : H_NEXT) != 0) return nullptr;
  }
  return event.str;
}

// libedit's own would keep only the first 1,024 characters of the new line.
LineEditor::Editing::Redraw LineEditor::Editing::recall(int age) {
  if (age_ == 0) draft_ = line();
  const wchar_t* text = age == 0 ? draft_.c_str() : remembered(age);
  if (text == nullptr) return CC_ERROR;
  age_ = age;
  move_to(line().size());
  el_deletestr(editor_.get(), static_cast<int>(line().size()));
  el_winsertstr(editor_.get(), text);
  return CC_REFRESH;
}

std::optional<std::string> LineEditor::Editing::read() {
  cancelled_.reset();
  age_ = 0;
  int size = 0;
  const char* entered = el_gets(editor_.get(), &size);
  if (entered == nullptr) return std::nullopt;
  // One that is cancelled is remembered too, so that a slip of the finger loses nothing.
  std::wstring kept = cancelled_.value_or(std::wstring(line()));
  kept.resize(kept.find_last_not_of(L'\n') + 1);
  HistEventW event{};
  if (!kept.empty()) history_w(history_.get(), &event, H_ENTER, kept.c_str());
  const std::string_view message = cancelled_ ? "" : entered;
  return std::string(message.substr(0, message.find_last_not_of('\n') + 1));
}

LineEditor::LineEditor(Terminal& terminal) : editing_(std::make_unique<Editing>(terminal)) {}
LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::read() { return editing_->read(); }

}  // namespace ck::cli
