#pragma once

#include <deque>
#include <string>
#include <vector>

#include <ckernel/ckernel.h>

#include "generate/request.hpp"

namespace ck::api {

/// How much of a request's result its updates have held.
struct Told {
  static Told all_of(const Generation& result);

  size_t tokens = 0;
  size_t text = 0;
  size_t reasoning = 0;
  size_t content = 0;
  size_t calls = 0;
  /// Of the last of those calls.
  size_t arguments = 0;
};

/// An update, with what it points to.
class News {
 public:
  News(uint64_t request, const Generation& result, const Told& told);
  News(const News&) = delete;
  News& operator=(const News&) = delete;

  const ck_update& update() const { return update_; }

 private:
  const char* keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }
  void add_calls(const Generation& result, const Told& told);

  std::vector<int32_t> tokens_;
  std::deque<std::string> texts_;
  std::deque<ck_tool_call_update> calls_;
  std::vector<const ck_tool_call_update*> call_list_;
  ck_update update_{};
};

}  // namespace ck::api
