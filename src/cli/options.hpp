#pragma once

// Commands describe their options here, and only main.cpp sees the parsing library.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "hingefit/hingefit.hpp"

namespace hingefit::cli {

// Each reads a value, or throws OptionError with what it should have been.
void parse(const std::string& text, std::string& value);
void parse(const std::string& text, std::filesystem::path& value);
void parse(const std::string& text, double& value);
void parse(const std::string& text, int& value);
void parse(const std::string& text, std::int64_t& value);
void parse(const std::string& text, std::uint64_t& value);
void parse(const std::string& text, std::vector<int>& values);
void parse(const std::string& text, std::vector<double>& values);
void parse(const std::string& text, Device& value);
void parse(const std::string& text, EncodedColumns& value);
void parse(const std::string& text, ImageSize& value);
// These options may be repeated.
void parse(const std::string& text, std::vector<EncodedColumns>& values);
void parse(const std::string& text, std::vector<std::string>& values);
void parse(const std::string& text, std::vector<ParameterGroup>& groups);

std::string alternatives(std::span<const char* const> names);
std::size_t index_among(const std::string& text, std::span<const char* const> names);

template <class Choice>
  requires std::is_enum_v<Choice>
void parse(const std::string& text, Choice& value) {
  value = static_cast<Choice>(index_among(text, Spellings<Choice>::all));
}

template <class T>
void parse(const std::string& text, std::optional<T>& value) {
  parse(text, value.emplace());
}

struct Option {
  std::string name{};        ///< With no dashes, it is positional.
  std::string value_name{};  ///< Empty for a flag.
  std::string help{};
  std::string group{};
  std::function<void(const std::string&)> set{};
  bool required = false;
  bool repeats = false;
};

class Options {
 public:
  /// Heads the options that follow, in the help.
  void group(std::string name) { group_ = std::move(name); }

  Option& custom(std::string name, std::string value_name, std::string help,
                 std::function<void(const std::string&)> set);

  template <class T>
  Option& add(std::string name, std::string value_name, std::string help, T& field) {
    Option& option = custom(std::move(name), std::move(value_name), std::move(help),
                            [&field](const std::string& text) { parse(text, field); });
    option.repeats = std::is_same_v<T, std::vector<std::string>> ||
                     std::is_same_v<T, std::vector<ParameterGroup>> ||
                     std::is_same_v<T, std::vector<EncodedColumns>>;
    return option;
  }

  template <class Choice, class Field>
  Option& choice(std::string name, const std::string& help, Field& field) {
    return add(std::move(name), "NAME", help + ": " + alternatives(Spellings<Choice>::all), field);
  }

  template <class Field>
  void flag(std::string name, std::string help, Field& field, bool value = true) {
    custom(std::move(name), "", std::move(help), [&field, value](const std::string&) { field = value; });
  }

  // Those that several commands share.
  void add_json(bool& json);
  void add_reading(DataOptions& data);
  /// Sets `given`, if there is one, when any of them is used.
  void add_synthetic(SyntheticOptions& synthetic, bool* given = nullptr);
  void add_compute(Compute& compute);

  [[nodiscard]] const std::vector<Option>& all() const { return options_; }

 private:
  std::string group_ = "Options";
  std::vector<Option> options_;
};

}  // namespace hingefit::cli
