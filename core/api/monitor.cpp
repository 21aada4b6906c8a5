// Where notices and progress go, and who may end a call.
#include "api/boundary.hpp"
#include "support/interruption.hpp"
#include "support/notices.hpp"

namespace ck::api {
namespace {

// A binding may have to wait for its interpreter's lock at each report.
bool is_due(const ProgressReport& report) {
  constexpr double seconds_between_reports = 0.05;
  thread_local double next = 0;
  if (!report.ended && report.seconds < next) return false;
  next = report.ended ? 0 : report.seconds + seconds_between_reports;
  return true;
}

NoticeHandlers handlers_of(const ck_monitor& monitor) {
  NoticeHandlers handlers;
  if (monitor.on_notice != nullptr) {
    handlers.on_notice = [monitor](const std::string& line, Remedy /*remedy*/) {
      monitor.on_notice(line.c_str(), monitor.context);
    };
  }
  if (monitor.on_progress != nullptr) {
    handlers.on_progress = [monitor](const ProgressReport& report) {
      if (!is_due(report)) return;
      const std::string label(report.label);
      const ck_progress progress{.struct_size = sizeof progress,
                                 .label = label.c_str(),
                                 .done = report.done,
                                 .total = report.total,
                                 .unit = report.unit == Progress::Unit::bytes ? CK_UNIT_BYTES : CK_UNIT_ITEMS,
                                 .ended = report.ended ? 1U : 0U};
      monitor.on_progress(&progress, monitor.context);
    };
  }
  return handlers;
}

}  // namespace
}  // namespace ck::api

using namespace ck;
using namespace ck::api;

void ck_set_notice_handler(void (*handler)(const char* line, void* context), void* context) {
  const auto pass_on = [handler, context](const std::string& line, Remedy /*remedy*/) {
    if (handler != nullptr) handler(line.c_str(), context);
  };
  set_notice_handlers({.on_notice = pass_on});
}

ck_status ck_set_thread_monitor(const ck_monitor* monitor) {
  return guard([&] {
    const ck_monitor given = read_options(monitor, "monitor");
    std::function<bool()> check;
    if (given.stop != nullptr)
      check = [stop = given.stop] { return __atomic_load_n(stop, __ATOMIC_RELAXED) != 0; };
    set_thread_notice_handlers(handlers_of(given));
    exchange_interruption_check(std::move(check));
  });
}
