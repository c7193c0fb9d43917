#include "support/charset.hpp"

#include <fmt/format.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>

#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

constexpr std::size_t window_bytes = 1 << 16;

// How much of the start is UTF-8.
std::size_t utf8_length(const InputFile& file) {
  const std::string_view bytes = file.bytes();
  const auto* text = reinterpret_cast<const std::uint8_t*>(bytes.data());
  for (std::size_t at = 0, windows = 1; at < bytes.size(); ++windows) {
    const std::size_t end = std::min(at + window_bytes, bytes.size());
    std::uint8_t bits = 0;
    for (std::size_t i = at; i < end; ++i) bits |= text[i];
    if (U8_IS_SINGLE(bits)) at = end;
    while (at < end) {
      const std::size_t start = at;
      UChar32 code = 0;
      U8_NEXT(text, at, bytes.size(), code);  // NOLINT(bugprone-inc-dec-in-conditions)
      if (code < 0) return start;
    }
    if (windows % 64 == 0) file.release(bytes.substr(at));
  }
  return bytes.size();
}

// ICU tells alphabets of single bytes apart by their prose, which a table lacks, and is never certain of
// them.
std::string charset_of(std::string_view sample) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), sample.data(), static_cast<std::int32_t>(sample.size()), &status);
  const UCharsetMatch* match = ucsdet_detect(detector.getAlias(), &status);
  const std::string name = match != nullptr ? ucsdet_getName(match, &status) : "";
  const int confidence = match != nullptr ? ucsdet_getConfidence(match, &status) : 0;
  return confidence == 100 || name == "UTF-8" || (name.starts_with("UTF") && confidence > 50)
             ? name
             : "windows-1252";
}

std::string converted(const InputFile& file, const std::string& charset) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer from(ucnv_open(charset.c_str(), &status));
  const icu::LocalUConverterPointer to(ucnv_open("UTF-8", &status));
  ucnv_setToUCallBack(from.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status) != 0) throw OptionError(fmt::format("--charset {} is not known", quote(charset)));

  std::string text;
  std::array<char, window_bytes> buffer;
  std::array<UChar, 1024> pivot;
  UChar* pivot_read = pivot.data();
  UChar* pivot_written = pivot.data();
  const char* next = file.bytes().data();
  const char* const last = next + file.bytes().size();
  do {
    const char* end = next + std::min<std::size_t>(last - next, 1 << 30);
    char* written = buffer.data();
    status = U_ZERO_ERROR;
    ucnv_convertEx(to.getAlias(), from.getAlias(), &written, buffer.data() + buffer.size(), &next, end,
                   pivot.data(), &pivot_read, &pivot_written, pivot.data() + pivot.size(), 0,
                   static_cast<UBool>(end == last), &status);
    text.append(buffer.data(), written);
  } while (status == U_BUFFER_OVERFLOW_ERROR || (U_SUCCESS(status) != 0 && next != last));
  if (U_SUCCESS(status) != 0) return text;
  throw InputError(
      fmt::format("{}: byte {} is not {} text; save the table as CSV in UTF-8, or pass --charset",
                  file.name(), next - file.bytes().data(), printable(charset)));
}

}  // namespace

Utf8Text as_utf8(const std::shared_ptr<const InputFile>& file, std::string charset) {
  if (charset.empty()) {
    const std::string_view bytes = file->bytes();
    // UTF-16 can pass for UTF-8, but for its NULs.
    const std::size_t valid = bytes.substr(0, 2).find('\0') != bytes.npos ? 0 : utf8_length(*file);
    if (valid == bytes.size()) return {file};
    charset = charset_of(bytes.substr(valid - std::min(valid, window_bytes / 2), window_bytes));
    // The reader names the cell that has the stray bytes, if it is one that matters.
    if (charset == "UTF-8") return {file};
  }
  return {std::make_shared<InputFile>(file->name(), converted(*file, charset)), charset};
}

}  // namespace hingefit
