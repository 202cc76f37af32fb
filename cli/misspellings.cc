#include "misspellings.h"

#include <CLI/Error.hpp>
#include <algorithm>
#include <cctype>

#include "compile/option_table.h"

namespace pt2onnx::cli {
namespace {

constexpr std::string_view kShapes = "--input 'x:float32[batch,3,224,224]', with a name for each dynamic axis";
/// By a part of the foreign flag, as `bare_name` gives it.
constexpr std::pair<std::string_view, std::string_view> kForeignFlags[] = {
    {"shape", kShapes},
    {"dynamic", kShapes},
    {"inputsize", kShapes},
    {"imgsz", kShapes},
    {"inputname", "--input NAME, once for each input"},
    {"fp16", "--dtype float16"},
    {"half", "--dtype float16"},
    {"onnx", "-o OUT"},
    {"saveengine", "-o OUT"}};

/// `--Opset_version=11` is `opsetversion`.
std::string bare_name(std::string_view word) {
  std::string name;
  for (const unsigned char letter : word.substr(0, word.find('='))) {
    if (letter != '-' && letter != '_') name += static_cast<char>(std::tolower(letter));
  }
  return name;
}

std::string our_spelling(const std::string& word) {
  if (word.starts_with("-o=") || (bare_name(word) == "output" && !word.starts_with("--"))) return "-o OUT";
  const std::string name = bare_name(word);
  for (const Option& option : option_table()) {
    if (word.substr(0, word.find('=')) == option.flag) return "";
  }
  for (const Option& option : option_table()) {
    const bool is_negated = option.keyword.ends_with("=False");
    if (name != bare_name(option.flag) && (is_negated || name != bare_name(option.keyword))) continue;
    return std::string(option.flag) + (option.value.empty() ? "" : " ") + std::string(option.value);
  }
  for (const auto& [part, spelling] : kForeignFlags) {
    if (name.find(part) != std::string::npos && name.find('.') == std::string::npos) return std::string(spelling);
  }
  return "";
}

}  // namespace

void reject_misread(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word.starts_with("-o") && !our_spelling(word).empty()) throw CLI::ExtrasError({word});
  }
}

std::string usage_advice(const std::vector<std::string>& words) {
  std::string advice;
  if (!words.empty() && !words.front().starts_with('-') && words.front().find('.') != std::string::npos) {
    advice += "the command comes first: pt2onnx convert " + words.front() + '\n';
  }
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const bool is_value = i > 0 && words[i - 1].starts_with('-') && !word.starts_with('-');
    const bool is_flag = word.starts_with('-') || (!is_value && word.find('=') != std::string::npos);
    if (const std::string spelling = is_flag ? our_spelling(word) : ""; !spelling.empty()) {
      advice += "in place of `" + word + "`, write " + spelling + '\n';
    }
    if (i > 1 && !is_value && !is_flag && word.ends_with(".onnx")) advice += "name the output with -o " + word + '\n';
    const bool has_stray_word = i + 2 < words.size() && !words[i + 2].starts_with('-');
    if ((word == "--input" || word == "--output-name") && has_stray_word) {
      advice += word + " takes one value: quote one that has spaces, and repeat the flag for another\n";
    }
  }
  return advice + "see `pt2onnx --help` and `pt2onnx COMMAND --help`";
}

}  // namespace pt2onnx::cli
