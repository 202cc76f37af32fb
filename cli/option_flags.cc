#include "option_flags.h"

#include <charconv>

#include "compile/option_table.h"

namespace pt2onnx::cli {
namespace {

/// Stores one use of a flag in its field.
struct Use {
  const Option& option;
  const std::string& text;

  void store(bool& field) const { field = option.setting != 0; }
  void store(std::optional<bool>& field) const { field = option.setting != 0; }
  void store(custom::AtenFallback& field) const { field = static_cast<custom::AtenFallback>(option.setting); }
  void store(std::string& field) const { field = text; }

  void store(std::optional<int>& field) const { store(field.emplace()); }

  // CLI11 would take a leading 0 for octal.
  void store(int& field) const {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), field);
    if (error != std::errc() || end != text.data() + text.size()) reject("`" + text + "` is not a whole number");
  }

  void store(std::vector<std::string>& field) const {
    if (!option.value.ends_with(",...")) return field.push_back(text);
    for (const std::string& item : CLI::detail::split(text, ',')) field.push_back(CLI::detail::trim_copy(item));
  }

  template <typename T>
  void store(std::map<std::string, T>& field) const {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) reject("`" + text + "` is not " + std::string(option.value));
    const auto [entry, is_new] = field.try_emplace(text.substr(0, equals));
    if (!is_new) reject("the key `" + entry->first + "` is given twice");
    Use{option, text.substr(equals + 1)}.store(entry->second);
  }

  [[noreturn]] void reject(const std::string& problem) const {
    throw CLI::ValidationError(std::string(option.flag), problem);
  }
};

bool is_repeatable(const Option& option) {
  return !std::holds_alternative<Option::Member<std::optional<int>>>(option.field.member) &&
         !std::holds_alternative<Option::Member<std::string>>(option.field.member);
}

CLI::Option* add_flag(CLI::App& command, const Option& option, ConvertOptions& options) {
  const auto store = [&option, &options](const std::string& text) {
    std::visit([&](auto member) { Use{option, text}.store(options.*member); }, option.field.member);
  };
  const std::string name(option.flag);
  const std::string help(option.help);
  if (option.value.empty()) {
    const auto set = [store] { store(""); };
    return command.add_flag_callback(name, set, help)->option_text(" ");
  }
  CLI::Option* flag = command.add_option_function<std::string>(name, store, help);
  flag->option_text(std::string(option.value));
  // Each use takes one value, so that the model's path may follow it.
  return is_repeatable(option) ? flag->trigger_on_parse() : flag->check(not_empty);
}

}  // namespace

void add_option_flags(CLI::App& command, ConvertOptions& options, bool writes) {
  std::map<std::string_view, CLI::Option*> by_field;
  for (const Option& option : option_table()) {
    if (option.needs == Option::Needs::kOutput && !writes) continue;
    CLI::Option* flag = add_flag(command, option, options)->group(std::string(option.group));
    if (const auto [other, is_new] = by_field.emplace(option.field.name, flag); !is_new) flag->excludes(other->second);
  }
}

std::string not_empty(const std::string& value) { return value.empty() ? "its value is empty" : ""; }

}  // namespace pt2onnx::cli
