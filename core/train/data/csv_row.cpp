#include "train/data/csv_row.hpp"

#include <csv.h>

#include <algorithm>

#include "support/error.hpp"

namespace ck {
namespace {

constexpr unsigned char strict_csv = CSV_STRICT | CSV_REPALL_NL;
constexpr size_t max_cells = 100'000;

}  // namespace

CsvRow::CsvRow(CsvDialect dialect) : parser_(std::make_unique<csv_parser>()) {
  csv_init(parser_.get(), strict_csv);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(dialect.separator));
  csv_set_blk_size(parser_.get(), 1 << 15);
  if (dialect.keeps_spaces) {
    csv_set_space_func(parser_.get(), [](unsigned char) { return 0; });
  } else {
    csv_set_space_func(parser_.get(), [](unsigned char byte) { return byte == ' ' ? 1 : 0; });
  }
}

CsvRow::~CsvRow() { csv_free(parser_.get()); }

size_t CsvRow::add(std::string_view bytes) {
  size_t used = 0;
  while (!whole_ && used < bytes.size()) {
    // The library would go on into the next row.
    const size_t end = std::min(bytes.find_first_of("\r\n", used), bytes.size() - 1) + 1;
    while ((used += parse(bytes.substr(used, end - used))) < end) {
      if (csv_error(parser_.get()) != CSV_EPARSE) throw std::bad_alloc();
      // Read leniently, such a cell would swallow the rows after it.
      if (parser_->quoted != 0)
        fail("a cell that starts with a quote must end with one, and a quote within it must be doubled");
      // Elsewhere a quote is a character like any other, as in 5" disk.
      csv_set_opts(parser_.get(), CSV_REPALL_NL);
      used += parse(bytes.substr(used, 1));
      csv_set_opts(parser_.get(), strict_csv);
    }
  }
  return used;
}

void CsvRow::finish() {
  add("\n");
  if (!whole_) fail("a cell starts with a quote that is never closed");
}

size_t CsvRow::parse(std::string_view bytes) {
  const size_t used = csv_parse(parser_.get(), bytes.data(), bytes.size(), on_cell, on_end, this);
  if (overflowed_) fail("its cells are over the limit of {}, or do not fit in memory", max_cells);
  return used;
}

void CsvRow::on_cell(void* bytes, size_t size, void* row) {
  auto& self = *static_cast<CsvRow*>(row);
  try {
    self.overflowed_ |= self.cells_.size() == max_cells;
    if (!self.overflowed_) self.cells_.emplace_back(std::string_view(static_cast<const char*>(bytes), size));
  } catch (const std::bad_alloc&) {
    self.overflowed_ = true;
  }
}

void CsvRow::on_end(int, void* row) { static_cast<CsvRow*>(row)->whole_ = true; }

}  // namespace ck
