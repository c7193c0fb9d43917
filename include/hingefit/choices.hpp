#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hingefit {

enum class Activation : std::uint8_t {
  sigmoid,
  hard_sigmoid,
  relu,
  tanh,
  silu,
  gelu,
  softplus,
  leaky_relu,
  sine
};
/// What follows the last layer.
enum class OutputActivation : std::uint8_t { none, sigmoid, exp, softplus };
enum class Loss : std::uint8_t { mse, mae, huber, cross_entropy, poisson, gamma, relative_mse, quantile };
enum class Optimizer : std::uint8_t { sgd, adam, adamw, lbfgs, muon, bfgs };
enum class Schedule : std::uint8_t { constant, linear, cosine, exponential };
enum class Precision : std::uint8_t { fp64, fp32, tf32, fp16, bf16 };
enum class Preset : std::uint8_t { automatic, plain };
enum class Task : std::uint8_t { regression, classification };
/// What a network sees of each number.
enum class Features : std::uint8_t {
  plain,   ///< Its standardised value.
  ramps,   ///< That, and ramps between its quantiles.
  waves,   ///< Those, and triangle waves, which tell near values apart.
  detail,  ///< Ramps and waves only where the target changes over short distances, as with a latitude.
};
/// Which rows are held out: any at random, the latest, or whole groups.
enum class Split : std::uint8_t { random, time, group };

/// How the command line and the model file spell each choice, in the order of its enumerators.
template <class Choice>
struct Spellings;

template <>
struct Spellings<Activation> {
  static constexpr std::array all{"sigmoid", "hard-sigmoid", "relu",       "tanh", "silu",
                                  "gelu",    "softplus",     "leaky-relu", "sine"};
};
template <>
struct Spellings<OutputActivation> {
  static constexpr std::array all{"none", "sigmoid", "exp", "softplus"};
};
template <>
struct Spellings<Loss> {
  static constexpr std::array all{"mse",     "mae",   "huber",        "cross-entropy",
                                  "poisson", "gamma", "relative-mse", "quantile"};
};
template <>
struct Spellings<Optimizer> {
  static constexpr std::array all{"sgd", "adam", "adamw", "lbfgs", "muon", "bfgs"};
};
template <>
struct Spellings<Schedule> {
  static constexpr std::array all{"constant", "linear", "cosine", "exponential"};
};
template <>
struct Spellings<Precision> {
  static constexpr std::array all{"fp64", "fp32", "tf32", "fp16", "bf16"};
};
template <>
struct Spellings<Preset> {
  static constexpr std::array all{"auto", "plain"};
};
template <>
struct Spellings<Task> {
  static constexpr std::array all{"regression", "classification"};
};

template <>
struct Spellings<Features> {
  static constexpr std::array all{"plain", "ramps", "waves", "detail"};
};
template <>
struct Spellings<Split> {
  static constexpr std::array all{"random", "time", "group"};
};

template <class Choice>
constexpr std::string_view name_of(Choice choice) {
  return Spellings<Choice>::all.at(static_cast<std::size_t>(choice));
}

/// The choice with this spelling, if there is one.
template <class Choice>
constexpr std::optional<Choice> choice_named(std::string_view name) {
  for (std::size_t i = 0; i < Spellings<Choice>::all.size(); ++i) {
    if (name == Spellings<Choice>::all[i]) return static_cast<Choice>(i);
  }
  return std::nullopt;
}

}  // namespace hingefit
