// TorchScript's strings are bytes, and its case conversions know only ASCII.

#include <algorithm>
#include <cctype>
#include <cmath>

#include "interpret/builtins/builtins.h"
#include "interpret/builtins/numbers.h"
#include "interpret/values/containers.h"
#include "interpret/values/limits.h"
#include "support/from_text.h"

namespace pt2onnx::interpret {
namespace {

using Kind = Item::Kind;

/// Stands in a message for what only the running model knows. No valid text has this byte.
constexpr char kUnknownText = '\xff';
constexpr std::string_view kSpaces = " \n\t\f\v\r";

const std::string& known_text(const Item& item) {
  if (item.text().find(kUnknownText) != std::string::npos)
    refuse("the model looks into a text that depends on the inputs");
  return item.text();
}

std::string number_text(const Scalar& number) {
  if (!number.is_known() || number.kind() == Scalar::Kind::kComplex) return {kUnknownText};
  if (number.kind() == Scalar::Kind::kBool) return number.to_bool() ? "True" : "False";
  if (number.kind() == Scalar::Kind::kInt) return std::to_string(number.to_dim().value());
  const double real = number.to_double();
  return std::abs(real) < 1e10 && real == std::trunc(real) ? fmt::format("{:.0f}.", real)
                                                           : fmt::format("{:.17g}", real);
}

std::string joined(const Items& items, std::string_view separator) {
  std::string text;
  for (const Item& item : items) {
    text.append(&item == items.data() ? "" : separator).append(text_of(item));
    kContainerLength.check(std::ssize(text));
  }
  return text;
}

/// `find` gives the position and the length of the next field.
Item filled(const Arguments& a, std::pair<size_t, size_t> (*find)(std::string_view)) {
  std::string_view rest = a[0].text();
  std::string text;
  for (size_t i = 1; i < a.size(); ++i) {
    const auto [position, length] = find(rest);
    if (position == std::string_view::npos) break;
    const bool is_plain =
        rest[position] == '{' || rest.substr(position, length) == "%s" || rest.substr(position, length) == "%d";
    text.append(rest.substr(0, position)).append(is_plain ? text_of(a[i]) : std::string{kUnknownText});
    rest.remove_prefix(std::min(position + length, rest.size()));
  }
  return Item::string(text.append(rest));
}

Item mapped(const Item& item, int (*first)(int), int (*rest)(int)) {
  std::string text = item.text();
  for (char& c : text) c = static_cast<char>((&c == text.data() ? first : rest)(static_cast<unsigned char>(c)));
  return Item::string(std::move(text));
}

int64_t count_where(const Item& item, int (*test)(int)) {
  const std::string& text = known_text(item);
  return std::count_if(text.begin(), text.end(), [&](unsigned char c) { return test(c) != 0; });
}

Item is_all(const Item& item, int (*test)(int)) {
  return !item.text().empty() && count_where(item, test) == std::ssize(item.text());
}

/// The part of the text that the optional third and fourth arguments select, and where it begins.
std::pair<std::string_view, int64_t> searched_part(const Arguments& a) {
  const std::string_view text = known_text(a[0]);
  const auto bound = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + std::ssize(text) + 1 : given, 0, std::ssize(text));
  };
  const int64_t given = a.integer(2, 0);
  const int64_t begin = bound(given < 0 ? std::max(given, -std::ssize(text)) - 1 : given);
  return {text.substr(begin, std::max<int64_t>(bound(a.integer(3, -1)) - begin, 0)), begin};
}

int64_t found_at(const Arguments& a, bool from_end) {
  const auto [part, begin] = searched_part(a);
  const size_t position = from_end ? part.rfind(known_text(a[1])) : part.find(known_text(a[1]));
  return position == std::string_view::npos ? -1 : begin + static_cast<int64_t>(position);
}

Item found_at(int64_t position) {
  if (position < 0) throw Raised{"substring not found"};
  return position;
}

Items pieces_of(std::string_view text, std::string_view separator, int64_t most_cuts) {
  if (separator.empty()) throw Raised{"empty separator"};
  Items pieces;
  for (size_t cut = 0; most_cuts != std::ssize(pieces) && (cut = text.find(separator)) != std::string_view::npos;) {
    pieces.push_back(Item::string(std::string(text.substr(0, cut))));
    text.remove_prefix(cut + separator.size());
  }
  pieces.push_back(Item::string(std::string(text)));
  return pieces;
}

Item split_text(const Arguments& a) {
  std::string_view text = known_text(a[0]);
  if (a.has(1)) return new_list(pieces_of(text, known_text(a[1]), a.integer(2, -1)));
  Items words;
  for (size_t begin = 0; (begin = text.find_first_not_of(kSpaces)) != std::string_view::npos;) {
    text.remove_prefix(begin);
    const std::string_view word = text.substr(0, text.find_first_of(kSpaces));
    words.push_back(Item::string(std::string(word)));
    text.remove_prefix(word.size());
  }
  return new_list(std::move(words));
}

Item stripped(const Arguments& a, bool left, bool right) {
  std::string_view text = a[0].text();
  const std::string_view dropped = a.has(1) ? known_text(a[1]) : kSpaces;
  if (left) text.remove_prefix(std::min(text.find_first_not_of(dropped), text.size()));
  return Item::string(std::string(right ? text.substr(0, text.find_last_not_of(dropped) + 1) : text));
}

Item characters(const Item& item) {
  Items items;
  for (const char c : known_text(item)) items.push_back(Item::string({c}));
  return new_list(std::move(items));
}

Item substring(const Arguments& a) {
  const std::string& text = known_text(a[0]);
  std::string part;
  for (const int64_t position : slice_positions(a, std::ssize(text))) part += text[position];
  return Item::string(std::move(part));
}

template <typename Number>
Item parsed(const Arguments& a) {
  const std::string& text = known_text(a[0]);
  Number number = 0;
  const auto [end, status] = from_text(text.data(), text.data() + text.size(), number);
  if (status != std::errc() || end != text.data() + text.size()) throw Raised{"`" + text + "` is not a number"};
  return number;
}

int order_of(const Arguments& a) { return known_text(a[0]).compare(known_text(a[1])); }
bool is_equal(const Arguments& a) { return a[1].is(Kind::kString) && order_of(a) == 0; }

void add_questions(BuiltinTable& table) {
  using A = const Arguments&;
  // An unknown part has some length too, which is all that the usual test for an empty message needs.
  table.add({"len"}, [](A a) -> Item { return length_of(a[0]); });
  table.add({"eq"}, [](A a) -> Item { return is_equal(a); });
  table.add({"ne"}, [](A a) -> Item { return !is_equal(a); });
  table.add({"lt"}, [](A a) -> Item { return order_of(a) < 0; });
  table.add({"le"}, [](A a) -> Item { return order_of(a) <= 0; });
  table.add({"gt"}, [](A a) -> Item { return order_of(a) > 0; });
  table.add({"ge"}, [](A a) -> Item { return order_of(a) >= 0; });
  table.add({"find"}, [](A a) -> Item { return found_at(a, false); });
  table.add({"rfind"}, [](A a) -> Item { return found_at(a, true); });
  table.add({"index"}, [](A a) { return a.size() == 1 ? Item() : found_at(found_at(a, false)); });
  table.add({"rindex"}, [](A a) { return found_at(found_at(a, true)); });
  table.add({"count"}, [](A a) -> Item { return pieces_of(searched_part(a).first, known_text(a[1]), -1).size() - 1; });
  table.add({"startswith"}, [](A a) -> Item { return searched_part(a).first.starts_with(known_text(a[1])); });
  table.add({"endswith"}, [](A a) -> Item { return searched_part(a).first.ends_with(known_text(a[1])); });
  table.add({"isdigit", "isdecimal", "isnumeric"}, [](A a) { return is_all(a[0], std::isdigit); });
  table.add({"isalpha"}, [](A a) { return is_all(a[0], std::isalpha); });
  table.add({"isalnum"}, [](A a) { return is_all(a[0], std::isalnum); });
  table.add({"isspace"}, [](A a) { return is_all(a[0], std::isspace); });
  table.add({"islower"},
            [](A a) -> Item { return count_where(a[0], std::islower) > 0 && count_where(a[0], std::isupper) == 0; });
  table.add({"isupper"},
            [](A a) -> Item { return count_where(a[0], std::isupper) > 0 && count_where(a[0], std::islower) == 0; });
}

}  // namespace

std::string text_of(const Item& item) {
  const Nested nested;
  if (item.is_none()) return "None";
  if (item.is(Kind::kString)) return item.text();
  if (item.is(Kind::kNumber)) return number_text(item.number());
  if (item.is(Kind::kTuple)) return "(" + joined(item.items(), ", ") + ")";
  if (item.is(Kind::kList) && item.cell().item.is(Kind::kItems)) return "[" + joined(items_of(item), ", ") + "]";
  return {kUnknownText};
}

std::string message_of(const Item& item) {
  std::string text = text_of(item);
  std::replace(text.begin(), text.end(), kUnknownText, '?');
  return text;
}

BuiltinTable string_builtins() {
  using A = const Arguments&;
  BuiltinTable table;
  add_questions(table);
  table.add({"add"}, [](A a) { return Item::string(a[0].text() + a[1].text()); });
  table.add({"format"}, [](A a) {
    return filled(a, [](std::string_view text) { return std::pair{text.find("{}"), size_t{2}}; });
  });
  table.add({"percentFormat"}, [](A a) {
    return filled(a, [](std::string_view text) { return std::pair{text.find('%'), size_t{2}}; });
  });
  table.add({"join"}, [](A a) { return Item::string(joined(items_of(a[1]), a[0].text())); });
  table.add({"split"}, split_text);
  table.add({"replace"}, [](A a) {
    return Item::string(joined(pieces_of(known_text(a[0]), known_text(a[1]), a.integer(3, -1)), a[2].text()));
  });
  table.add({"lower"}, [](A a) { return mapped(a[0], std::tolower, std::tolower); });
  table.add({"upper"}, [](A a) { return mapped(a[0], std::toupper, std::toupper); });
  table.add({"capitalize"}, [](A a) { return mapped(a[0], std::toupper, std::tolower); });
  table.add({"strip"}, [](A a) { return stripped(a, true, true); });
  table.add({"lstrip"}, [](A a) { return stripped(a, true, false); });
  table.add({"rstrip"}, [](A a) { return stripped(a, false, true); });
  table.add({"list"}, [](A a) { return characters(a[0]); });
  table.add({"__getitem__"}, [](A a) { return subscript(characters(a[0]), a[1]); });
  table.add({"slice"}, substring);
  table.add({"ord"}, [](A a) -> Item { return static_cast<unsigned char>(known_text(a[0]).c_str()[0]); });
  table.add({"int", "Int"}, parsed<int64_t>);
  table.add({"float", "Float"}, parsed<double>);
  table.add({"device"}, [](A a) { return a[0]; });
  table.add({"type"}, [](A a) { return Item::string(a[0].text().substr(0, a[0].text().find(':'))); });
  return table;
}

}  // namespace pt2onnx::interpret
