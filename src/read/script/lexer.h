#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pt2onnx::read {

struct Token {
  enum class Kind : uint8_t { kName, kNumber, kString, kSymbol, kNewline, kEnd };

  Kind kind = Kind::kEnd;
  std::string_view text = {};  // A string's includes its quotes.
  size_t offset = 0;
  int indent = 0;  // After a newline: that of the next line.
};

/// Splits one file of saved TorchScript into tokens. Line ends inside brackets are only space.
class Lexer {
 public:
  /// `token_count` runs over all files of an archive.
  Lexer(std::string_view file_name, std::string_view text, int64_t& token_count);

  const Token& peek() const { return current_; }
  const Token& peek_second() const { return following_; }
  Token take();
  bool at(std::string_view text) const { return current_.text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view take_name();
  /// The string's value, without quotes and escapes.
  std::string take_string();
  /// Goes on at an offset that lies outside all brackets.
  void jump_to(size_t offset);
  [[noreturn]] void fail(std::string_view expected) const;

 private:
  Token scan();
  Token scan_line_break();
  size_t end_of_number() const;
  size_t end_of_string() const;
  Token cut(Token::Kind kind, size_t end);
  char character_at(size_t offset) const { return offset < text_.size() ? text_[offset] : '\0'; }

  std::string_view file_name_;
  std::string_view text_;
  int64_t& token_count_;
  size_t position_ = 0;
  int64_t open_brackets_ = 0;
  Token current_;
  Token following_;
};

}  // namespace pt2onnx::read
