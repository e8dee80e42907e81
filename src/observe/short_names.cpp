#include "observe/short_names.hpp"

#include <algorithm>
#include <array>

namespace rouse::detail {
namespace {

void replace_each(std::string& text, std::string_view part, std::string_view with) {
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + with.size()))
    text.replace(at, part.size(), with);
}

std::string without_hidden_namespaces(std::string_view name) {
  std::string text(name);
  for (const char* hidden : {"{anonymous}::", "(anonymous namespace)::", "__cxx11::", "__1::"})
    replace_each(text, hidden, "");
  return text;
}

/// The position after the bracket that closes the one at `open`. Between round brackets, `<` and `>` may be operators.
std::size_t end_of_brackets(std::string_view text, std::size_t open) noexcept {
  int round = 0;
  int angle = 0;
  for (std::size_t at = open; at < text.size(); ++at) {
    if (text[at] == '(') ++round;
    if (text[at] == ')') --round;
    if (text[at] == '<' && round == 0) ++angle;
    if (text[at] == '>' && round == 0) --angle;
    if (round == 0 && angle == 0) return at + 1;
  }
  return text.size();
}

}  // namespace

std::string short_function_name(std::string_view signature) {
  if (signature.find('(') == std::string_view::npos) return std::string(signature);
  std::string text = without_hidden_namespaces(signature);
  if (text.ends_with(']')) text.resize(std::min(text.find(" ["), text.size()));
  for (const char* qualifier : {") const", ") volatile", ") &&", ") &"}) replace_each(text, qualifier, ")");

  replace_each(text, "> mutable", ">");

  std::string name;
  for (std::string_view rest = text; !rest.empty();) {
    std::size_t length = 1;
    if (name.ends_with("operator") && (name.size() == 8 || name[name.size() - 9] == ':') && rest[0] != '_') {
      length = rest.starts_with("()") ? 2 : std::max<std::size_t>(rest.find('('), 1);
      name += rest.substr(0, length);
    } else if (rest[0] == '(' || rest[0] == '<') {
      length = end_of_brackets(rest, 0);
      const bool starts_name = name.empty() || name.ends_with("::");
      if (starts_name && (rest.substr(1).starts_with("lambda") || rest.starts_with("(anonymous class")))
        name += "lambda";
    } else if (rest[0] == ' ') {
      name.clear();  // That was the return type.
    } else if (!name.empty() || (rest[0] != '*' && rest[0] != '&')) {
      name += rest[0];
    }
    rest.remove_prefix(std::min(length, rest.size()));
  }
  replace_each(name, "lambda::operator()", "lambda");
  return name.empty() ? std::string(signature) : name;
}

std::string short_type_name(std::string_view signature) {
  signature.remove_prefix(std::min(signature.find("T = ") + 4, signature.size()));
  std::string name = without_hidden_namespaces(signature.substr(0, signature.rfind(']')));
  constexpr std::array<std::string_view, 6> defaults{", std::allocator<",      ", std::char_traits<",
                                                     ", std::default_delete<", ", std::equal_to<",
                                                     ", std::hash<",           ", std::less<"};
  for (const std::string_view argument : defaults) {
    for (std::size_t at = name.find(argument); at != std::string::npos; at = name.find(argument, at))
      name.erase(at, end_of_brackets(name, at + argument.size() - 1) - at);
  }
  replace_each(name, " >", ">");
  replace_each(name, "basic_string<char>", "string");
  replace_each(name, "basic_string_view<char>", "string_view");
  // g++ writes "long unsigned int".
  replace_each(name, "long long unsigned int", "unsigned long long");
  replace_each(name, "long unsigned int", "unsigned long");
  replace_each(name, "long int", "long");
  return name;
}

}  // namespace rouse::detail
