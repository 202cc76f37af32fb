#include "read/script/code_sources.h"

#include <algorithm>

#include "read/archive.h"
#include "read/frames.h"
#include "read/limits.h"
#include "read/pickle.h"
#include "read/saved_data.h"

namespace pt2onnx::read {
namespace {

int count_lines(std::string_view text, int64_t end) {
  text = text.substr(0, end);
  return static_cast<int>(std::count(text.begin(), text.end(), '\n'));
}

/// Newer files keep strings in a table, and spell a text as the indexes of its pieces.
std::string text_of(const DataPtr& text, const DataPtr& table) {
  if (text->kind == Data::Kind::kString || text->kind == Data::Kind::kNone || !table) return text->text;
  if (text->kind == Data::Kind::kInt) return string_of(item_of(table, text->integer));
  constexpr ReadLimit kSourceSize{"bytes in a function's source", 1 << 24};
  std::string joined;
  for (const DataPtr& index : items_of(text)) {
    kSourceSize.check(std::ssize(joined += string_of(item_of(table, int_of(index)))));
  }
  return joined;
}

Location location_in(const DataPtr& debug, int64_t offset) {
  const bool has_table = item_of(debug, 0)->kind == Data::Kind::kString;
  const DataPtr table = has_table ? item_of(debug, 1) : nullptr;
  const std::vector<DataPtr>& records = items_of(has_table ? item_of(debug, 2) : debug);
  const auto after = std::partition_point(records.begin(), records.end(),
                                          [&](const DataPtr& record) { return int_of(item_of(record, 0)) <= offset; });
  if (after == records.begin()) return {};
  const DataPtr& range = item_of(after[-1], 1);
  const DataPtr& source = item_of(range, 0);
  const std::string text = text_of(item_of(source, 0), table);
  if (text.find("def ") == std::string::npos) {
    const Frame frame = user_frame_of_tracer_stack(text);
    return {.file = std::string(frame.file), .line = frame.line};
  }
  const auto first_line = static_cast<int>(std::clamp<int64_t>(int_of(item_of(source, 2)), 0, INT32_MAX / 2));
  return {.file = text_of(item_of(source, 1), table),
          .line = first_line + count_lines(text, int_of(item_of(range, 1)))};
}

}  // namespace

const DataPtr& CodeSources::records_of(const CodeFile& file) const {
  const auto [place, is_new] = records_.try_emplace(&file);
  const auto no_storage = [](const std::string& /*key*/) { return std::shared_ptr<const Storage>(); };
  if (is_new) place->second = read_pickle(archive_->text(fmt::format("{}.debug_pkl", file.entry)), no_storage);
  return place->second;
}

Location CodeSources::locate(int32_t position) const {
  const auto after = std::partition_point(files_.begin(), files_.end(),
                                          [&](const CodeFile& file) { return file.first_position <= position; });
  const CodeFile& file = after[-1];
  const int64_t offset = position - file.first_position;
  Location location;
  try {
    const std::lock_guard lock(mutex_);
    if (const DataPtr& debug = records_of(file)) location = location_in(debug, offset);
  } catch (const Error&) {
    // Debug records are optional: the place in the saved code has to do.
  }
  return location.file.empty() ? Location{.file = std::string(file.entry), .line = count_lines(file.text, offset) + 1}
                               : location;
}

}  // namespace pt2onnx::read
