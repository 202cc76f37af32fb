#include "program/input_spec.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

namespace pt2onnx::inline program {
namespace {

using Words = std::vector<std::string_view>;

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kSeparators = ":=";

std::string_view trimmed(std::string_view text, std::string_view outer = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(outer), text.size()));
  return text.substr(0, text.find_last_not_of(outer) + 1);
}

Words split_at(std::string_view text, std::string_view separators) {
  Words words;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, begin), text.size());
    words.push_back(trimmed(text.substr(begin, end - begin)));
    begin = end + 1;
  }
  return words;
}

bool has_any(std::string_view text, std::string_view letters) { return text.find_first_of(letters) != kNowhere; }

bool is_placeholder(std::string_view word) {
  return word == "?" || word == "*" || word == "-1" || word == "_" || word == "None" || word == "none";
}

bool is_size(std::string_view word) {
  return is_placeholder(word) || (!word.empty() && word.find_first_not_of(kDigits) == kNowhere);
}

/// As in `1x3x224x224` or `Nx3`, but not in the names `max_length` and `box2`.
bool is_product(std::string_view text) {
  if (has_any(text, ", ")) return false;
  const Words words = split_at(text, "xX");
  if (words.size() < 2 || std::count(words.begin(), words.end(), "") > 0) return false;
  return std::count_if(words.begin(), words.end(), is_size) > 1 || is_size(words.front()) ||
         (words.front().size() == 1 && std::isupper(static_cast<unsigned char>(text.front())) != 0 &&
          is_size(words[1]));
}

/// `long`, `half` and `c64` may well be names.
bool is_surely_dtype(std::string_view word) {
  return dtype_as_typed(word) && (word == "float" || word == "f32" || (word.size() > 3 && has_any(word, kDigits)));
}

class SpecReader {
 public:
  explicit SpecReader(std::string_view text) : text_(trimmed(text)) {}

  InputSpec read() {
    if (text_.empty()) reject("it is empty");
    if (!read_bracketed() && !read_bare()) read_name();
    // pnnx says `inputshape=[1,3,224,224]`.
    if (spec_.name == "inputshape" && text_.starts_with("inputshape=")) spec_.name.clear();
    return spec_;
  }

 private:
  /// `NAME:DTYPE[DIMS]` without any of its first two parts, or with the dtype last.
  bool read_bracketed() {
    const size_t open = text_.find_last_of("[(");
    if (open == kNowhere) return false;
    const bool is_round = text_[open] == '(';
    const size_t close = text_.find(is_round ? ')' : ']', open);
    if (is_round && (close == kNowhere || !has_any(text_, ",:="))) return false;
    if (close == kNowhere) reject("its bracket is not closed");
    std::string_view sizes = trimmed(text_.substr(open + 1, close - open - 1));
    if (is_round && sizes.ends_with(',')) sizes.remove_suffix(1);
    read_axes(sizes);
    std::string_view head = trimmed(text_.substr(0, open));
    if (head.ends_with('[') || head.ends_with('(')) reject("it has too many brackets");
    if (const std::string_view tail = trimmed(text_.substr(close + 1), " :"); !tail.empty()) require_dtype(tail);
    const size_t separator = head.find_last_of(kSeparators);
    if (!head.empty() && separator == head.size() - 1) {
      head.remove_suffix(1);
    } else if (!spec_.dtype && (separator != kNowhere || dtype_as_typed(head))) {
      require_dtype(head.substr(separator + 1));
      head = separator == kNowhere ? "" : head.substr(0, separator);
    }
    finish(head);
    return true;
  }

  /// `1x3x224x224` or `1,3,224,224`, perhaps after a name, and with a dtype on either side.
  bool read_bare() {
    std::string_view rest = text_;
    take_last_dtype(rest);
    const size_t separator = rest.find_last_of(kSeparators);
    const std::string_view sizes = trimmed(rest.substr(separator + 1));
    const Words words = split_at(sizes, ", ");
    const bool has_size = std::any_of(words.begin(), words.end(), is_size);
    // TensorFlow's names end in `:0`.
    const bool is_list = separator != kNowhere
                             ? has_any(sizes, ",") || (has_size && sizes != "0")
                             : std::count_if(words.begin(), words.end(), is_size) > (has_any(sizes, ",") ? 0 : 1);
    if (!is_list && !is_product(sizes)) return false;
    read_axes(sizes);
    finish(separator == kNowhere ? "" : rest.substr(0, separator));
    return true;
  }

  void read_name() {
    if (has_any(text_, ":]") || is_surely_dtype(text_)) reject("its sizes must follow in brackets");
    if (has_any(text_, ",")) reject("each input needs an --input of its own");
    spec_ = {.name = std::string(text_), .is_typed = true};
  }

  void take_last_dtype(std::string_view& text) {
    const size_t separator = text.find_last_of(kSeparators);
    if (spec_.dtype || separator == kNowhere) return;
    spec_.dtype = dtype_as_typed(text.substr(separator + 1));
    if (spec_.dtype) text = text.substr(0, separator);
  }

  void require_dtype(std::string_view word) {
    spec_.dtype = dtype_as_typed(word);
    if (!spec_.dtype) reject(fmt::format("`{}` is not one of PyTorch's dtypes", trimmed(word)));
  }

  void finish(std::string_view name) {
    take_last_dtype(name);
    if (!spec_.dtype && is_surely_dtype(name)) require_dtype(std::exchange(name, {}));
    spec_.name = trimmed(name, " \t'\"");
    spec_.leaves_out_dtype = !spec_.dtype;
  }

  void read_axes(std::string_view text) {
    if (text.empty()) return;
    for (const std::string_view word : split_at(text, is_product(text) ? "xX" : ",")) {
      spec_.axes.push_back(read_axis(trimmed(word, "'\"")));
    }
  }

  InputSpec::Axis read_axis(std::string_view word) const {
    if (word.empty()) reject("an axis is missing");
    if (is_placeholder(word)) return {.size = InputSpec::Axis::kAnySize};
    const Words parts = split_at(word, " ;");
    if (parts.size() > 1 && is_size(parts.back())) reject("its sizes need commas between them");
    if (word.find_first_of("+-.0123456789") != 0 && !is_surely_dtype(word) && !is_product(word)) {
      return {.name = std::string(word)};
    }
    InputSpec::Axis axis;
    const auto [end, status] = std::from_chars(word.data(), word.data() + word.size(), axis.size);
    if (status != std::errc() || end != word.data() + word.size() || axis.size < 0) {
      reject(fmt::format("`{}` is neither a size nor the name of a dynamic axis", word));
    }
    return axis;
  }

  [[noreturn]] void reject(std::string_view problem) const {
    throw Error(kBadArgument, "cannot read the input `{}`: {}", text_, problem)
        .help("write NAME or NAME:DTYPE[DIMS], in quotes, such as 'image:float32[batch,3,224,224]'");
  }

  std::string_view text_;
  InputSpec spec_{.is_typed = true};
};

/// Whether what follows a comma outside brackets is another input, and not the next size of this one.
bool starts_input(std::string_view rest) {
  const std::string_view word = trimmed(rest.substr(0, rest.find(',')));
  const std::string_view first = word.substr(0, word.find_first_of(kSeparators));
  return has_any(word, "[(") || is_product(first) || (first != word && !is_size(first));
}

}  // namespace

std::vector<InputSpec> parse_input_specs(std::string_view text) {
  std::vector<InputSpec> specs;
  size_t begin = 0;
  int64_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    depth += (text[i] == '[' || text[i] == '(') - (text[i] == ']' || text[i] == ')');
    if (text[i] != ',' || depth != 0 || !starts_input(text.substr(i + 1))) continue;
    specs.push_back(SpecReader(text.substr(begin, i - begin)).read());
    begin = i + 1;
  }
  specs.push_back(SpecReader(text.substr(begin)).read());
  return specs;
}

std::optional<DType> dtype_as_typed(std::string_view text) {
  std::string name(trimmed(text));
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  for (const std::string_view package : {"torch.", "np.", "numpy."}) {
    if (name.starts_with(package)) name.erase(0, package.size());
  }
  constexpr std::pair<std::string_view, std::string_view> kShortForms[] = {
      {"fp", "float"}, {"f", "float"}, {"bf", "bfloat"}, {"i", "int"}, {"u", "uint"}, {"c", "complex"}};
  const size_t digit = std::min(name.find_first_of(kDigits), name.size());
  for (const auto& [brief, whole] : kShortForms) {
    if (digit < name.size() && name.compare(0, digit, brief) == 0)
      return dtype_named(std::string(whole) + name.substr(digit));
  }
  return name.empty() ? std::nullopt : dtype_named(name);
}

}  // namespace pt2onnx::inline program
