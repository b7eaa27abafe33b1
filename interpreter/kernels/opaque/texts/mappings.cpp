// Functions from one text to another: changes of case, and base 64.
#include <clocale>
#include <cwctype>
#include <map>

#include "interpreter/kernels/opaque/texts/strings.h"
#include "support/utf8.h"

namespace brz::kernels {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return isascii(letter) != 0; });
}

std::string with_ascii_case(std::string_view text, bool upper) {
  std::string result(text);
  const char first = upper ? 'a' : 'A';
  for (char& letter : result) letter ^= letter >= first && letter < first + 26 ? 'a' ^ 'A' : 0;
  return result;
}

char32_t in_case(char32_t letter, bool upper) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr) fail_unsupported("changing case needs the system's C.UTF-8 locale");
  return upper ? towupper_l(letter, unicode) : towlower_l(letter, unicode);
}

/// The letters that Unicode writes as several in upper case.
std::map<char32_t, std::u32string_view> longer_capitals() {
  // Each word is a letter, and then its capitals.
  std::u32string_view words =
      U"ßSS ŉʼN ǰJ̌ ΐΪ́ ΰΫ́ ևԵՒ ẖH̱ ẗT̈ ẘW̊ ẙY̊ ẚAʾ ὐΥ̓ ὒΥ̓̀ ὔΥ̓́ "
      U"ὖΥ̓͂ ᾀἈΙ ᾁἉΙ ᾂἊΙ ᾃἋΙ ᾄἌΙ ᾅἍΙ ᾆἎΙ ᾇἏΙ ᾈἈΙ ᾉἉΙ ᾊἊΙ ᾋἋΙ ᾌἌΙ ᾍἍΙ "
      U"ᾎἎΙ ᾏἏΙ ᾐἨΙ ᾑἩΙ ᾒἪΙ ᾓἫΙ ᾔἬΙ ᾕἭΙ ᾖἮΙ ᾗἯΙ ᾘἨΙ ᾙἩΙ ᾚἪΙ ᾛἫΙ ᾜἬΙ "
      U"ᾝἭΙ ᾞἮΙ ᾟἯΙ ᾠὨΙ ᾡὩΙ ᾢὪΙ ᾣὫΙ ᾤὬΙ ᾥὭΙ ᾦὮΙ ᾧὯΙ ᾨὨΙ ᾩὩΙ ᾪὪΙ ᾫὫΙ "
      U"ᾬὬΙ ᾭὭΙ ᾮὮΙ ᾯὯΙ ᾲᾺΙ ᾳΑΙ ᾴΆΙ ᾶΑ͂ ᾷΑ͂Ι ᾼΑΙ ῂῊΙ ῃΗΙ ῄΉΙ ῆΗ͂ "
      U"ῇΗ͂Ι ῌΗΙ ῒΪ̀ ΐΪ́ ῖΙ͂ ῗΪ͂ ῢΫ̀ ΰΫ́ ῤΡ̓ ῦΥ͂ ῧΫ͂ ῲῺΙ ῳΩΙ "
      U"ῴΏΙ ῶΩ͂ ῷΩ͂Ι ῼΩΙ ﬀFF ﬁFI ﬂFL ﬃFFI ﬄFFL ﬅST ﬆST ﬓՄՆ ﬔՄԵ ﬕՄԻ "
      U"ﬖՎՆ ﬗՄԽ ";
  std::map<char32_t, std::u32string_view> capitals;
  for (size_t end = 0; !words.empty(); words.remove_prefix(end + 1)) {
    end = words.find(U' ');
    capitals[words.front()] = words.substr(1, end - 1);
  }
  return capitals;
}

std::string in_full_upper_case(std::string_view text) {
  if (is_ascii(text)) return with_ascii_case(text, /*upper=*/true);
  static const std::map<char32_t, std::u32string_view> longer = longer_capitals();
  std::u32string result;
  for (const char32_t letter : from_utf8(text)) {
    const auto found = longer.find(letter);
    found != longer.end() ? result += found->second : result += in_case(letter, /*upper=*/true);
  }
  return to_utf8(result);
}

/// Whether the first letter of the range has a case, accents and marks within words aside.
template <class Letters>
bool starts_with_cased(Letters begin, Letters end) {
  const Letters first = std::find_if_not(begin, end, [](char32_t letter) {
    return (letter >= 0x2B0 && letter <= 0x36F) ||
           std::u32string_view(U"'.:^`\u00AD·‘’").find(letter) != std::u32string_view::npos;
  });
  return first != end && in_case(*first, /*upper=*/true) != in_case(*first, /*upper=*/false);
}

std::string in_full_lower_case(std::string_view text) {
  if (is_ascii(text)) return with_ascii_case(text, /*upper=*/false);
  const std::u32string letters = from_utf8(text);
  std::u32string result;
  for (auto at = letters.begin(); at != letters.end(); ++at) {
    const bool is_final_sigma = *at == U'Σ' &&
                                starts_with_cased(std::reverse_iterator(at), letters.rend()) &&
                                !starts_with_cased(at + 1, letters.end());
    result += is_final_sigma ? U'ς' : in_case(*at, /*upper=*/false);
    if (*at == U'İ') result += U'\u0307';  // its dot stays
  }
  return to_utf8(result);
}

constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

std::string to_base64(std::string_view bytes, bool pads) {
  std::string text;
  uint32_t bits = 0;
  int held = 0;
  for (const char byte : bytes) {
    bits = (bits << 8U) | static_cast<uint8_t>(byte);
    for (held += 8; held >= 6; held -= 6) text += kBase64Digits[(bits >> (held - 6)) & 63U];
  }
  if (held > 0) text += kBase64Digits[(bits << (6 - held)) & 63U];
  if (pads) text.append((4 - text.size() % 4) % 4, '=');
  return text;
}

std::string from_base64(std::string_view text) {
  if (text.size() % 4 == 0 && text.ends_with('=')) text.remove_suffix(text.ends_with("==") ? 2 : 1);
  if (text.size() % 4 == 1) fail_invalid("a text in base 64 cannot have {} digits", text.size());
  static constexpr auto kValues = [] {
    std::array<int, 256> values{};
    values.fill(-1);
    for (int digit = 0; digit < 64; ++digit) values[kBase64Digits[digit]] = digit;
    return values;
  }();
  std::string bytes;
  uint32_t bits = 0;
  int held = 0;
  for (const char& digit : text) {
    const int value = kValues[static_cast<uint8_t>(digit)];
    if (value < 0) {
      fail_invalid(
          "byte {} of a text is no digit of base 64\n  use the alphabet for URLs, with - and _",
          &digit - text.data());
    }
    bits = (bits << 6U) | value;
    held += 6;
    if (held >= 8) bytes += static_cast<char>(bits >> (held -= 8));
  }
  return bytes;
}

}  // namespace

std::string with_case(std::string_view text, bool upper) {
  if (is_ascii(text)) return with_ascii_case(text, upper);
  std::u32string letters = from_utf8(text);
  for (char32_t& letter : letters) letter = in_case(letter, upper);
  return to_utf8(letters);
}

Tensor string_map(const Call& call) {
  using Text = std::string_view;
  static const std::map<Text, std::string (*)(Text)> mappings = {
      {"ascii_lower", [](Text text) { return with_ascii_case(text, /*upper=*/false); }},
      {"ascii_upper", [](Text text) { return with_ascii_case(text, /*upper=*/true); }},
      {"lower", in_full_lower_case},
      {"upper", in_full_upper_case},
      {"strip", [](Text text) { return std::string(stripped(text)); }},
      {"to_base64", [](Text text) { return to_base64(text, /*pads=*/false); }},
      {"to_padded_base64", [](Text text) { return to_base64(text, /*pads=*/true); }},
      {"from_base64", from_base64},
  };
  const auto map = mappings.at(call.node.text("how"));
  return make_texts(call, [&](int64_t i) { return map(text_at(call.operand(0), i)); });
}

}  // namespace brz::kernels
