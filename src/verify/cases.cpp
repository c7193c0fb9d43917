#include "verify/cases.hpp"

#include <algorithm>

#include "kernels/math/losses.hpp"

namespace hingefit::conformance {
namespace {

// Shapes, batches and settings that have their own paths through the kernels.
std::vector<Case> chosen_cases() {
  using enum Activation;
  using enum Loss;
  using math::OptimizerSettings;
  constexpr OptimizerSettings sgd{.kind = Optimizer::sgd, .beta1 = 0};
  constexpr OptimizerSettings momentum{.kind = Optimizer::sgd, .weight_decay = 0.05};
  constexpr OptimizerSettings decaying_adam{.epsilon = adam_epsilon, .weight_decay = 0.05};
  constexpr OptimizerSettings adamw{.kind = Optimizer::adamw,
                                    .beta2 = 0.95,
                                    .epsilon = adam_epsilon,
                                    .weight_decay = 0.5,
                                    .encoder_epsilon = adam_epsilon};
  const auto net = [](Activation activation, std::vector<int> widths) {
    return Architecture{.widths = std::move(widths), .activation = activation};
  };
  const auto encoded = [](int inputs, const std::vector<InputEncoding>& encodings, std::vector<int> hidden) {
    return Architecture::of(inputs, encodings, std::move(hidden), 2, tanh);
  };
  // The inputs are normal, so some lie outside its box. The last levels are hashed.
  const auto grid = [](std::vector<int> inputs, Interpolation interpolation, int features, int table_bits) {
    return InputEncoding{.kind = EncodingKind::hash_grid,
                         .inputs = std::move(inputs),
                         .low = {-1.5},
                         .high = {2.5},
                         .levels = 3,
                         .features = features,
                         .table_bits = table_bits,
                         .coarsest = 2,
                         .finest = {7},
                         .interpolation = interpolation};
  };
  const auto of_kind = [](EncodingKind kind, std::vector<int> inputs) {
    return InputEncoding{.kind = kind, .inputs = std::move(inputs), .low = {-4}, .high = {4}, .levels = 3};
  };
  using enum Interpolation;

  // clang-format off
  return {
      {.name = "linear", .architecture = net(relu, {5, 2}), .optimizer = sgd, .rows = 40, .batch_size = 40},
      {.name = "linear_classes", .architecture = net(relu, {9, 3}), .loss = cross_entropy, .rows = 50,
       .batch_size = 32, .held_out = 9},
      {.name = "width_1_batch_1", .architecture = net(sigmoid, {1, 1, 1}), .optimizer = momentum, .rows = 3,
       .batch_size = 1, .steps = 4},
      {.name = "one_row", .architecture = net(tanh, {3, 17, 2}), .rows = 1, .batch_size = 1},
      {.name = "sigmoid", .architecture = net(sigmoid, {16, 64, 1}), .rows = 257, .batch_size = 256,
       .held_out = 21},
      {.name = "hard_sigmoid", .architecture = net(hard_sigmoid, {1, 17, 1}), .rows = 300, .batch_size = 257},
      {.name = "relu", .architecture = net(relu, {8, 50, 1}), .optimizer = momentum, .rows = 70,
       .batch_size = 32, .steps = 4, .shuffle = false},
      {.name = "silu_129", .architecture = net(silu, {7, 129, 1}), .loss = huber, .optimizer = adamw, .rows = 90,
       .batch_size = 65, .weighted = true},
      {.name = "wide_hidden", .architecture = net(tanh, {3, 1100, 1}), .optimizer = sgd, .rows = 40,
       .batch_size = 33, .steps = 2, .held_out = 5},
      {.name = "wide_inputs", .architecture = net(tanh, {300, 24, 20, 3}), .rows = 70, .batch_size = 70,
       .steps = 2},
      {.name = "wide_layers", .architecture = net(sigmoid, {20, 129, 140, 35}), .optimizer = sgd, .rows = 50,
       .batch_size = 37, .steps = 2},
      {.name = "deep_relu", .architecture = net(relu, {64, 64, 64, 64, 1}), .rows = 130, .batch_size = 130,
       .steps = 2},
      {.name = "deep_tanh_128", .architecture = net(tanh, {128, 128, 128, 128, 16}), .optimizer = sgd,
       .rows = 40, .batch_size = 40, .steps = 1},
      {.name = "deep_silu", .architecture = net(silu, {5, 33, 17, 20, 9, 4}), .optimizer = decaying_adam,
       .rows = 100, .batch_size = 63, .held_out = 17},
      {.name = "deep_hard_sigmoid", .architecture = net(hard_sigmoid, {4, 20, 100, 2}), .loss = huber,
       .rows = 100, .batch_size = 100, .steps = 2},
      {.name = "bottleneck", .architecture = net(tanh, {17, 1, 17, 17}), .optimizer = momentum, .rows = 257,
       .batch_size = 257, .steps = 2},
      {.name = "mae", .architecture = net(sigmoid, {6, 20, 3}), .loss = mae, .rows = 120, .batch_size = 100,
       .held_out = 30, .weighted = true},
      {.name = "two_classes", .architecture = net(sigmoid, {4, 16, 2}), .loss = cross_entropy, .rows = 64,
       .batch_size = 64, .weighted = true},
      {.name = "ten_classes", .architecture = net(silu, {12, 32, 24, 10}), .loss = cross_entropy,
       .optimizer = adamw, .rows = 100, .batch_size = 48, .steps = 4, .held_out = 33},
      {.name = "many_classes", .architecture = net(tanh, {10, 18, 150}), .loss = cross_entropy, .rows = 45,
       .batch_size = 45, .steps = 2},
      {.name = "many_tiles", .architecture = net(sigmoid, {4, 24, 1}), .rows = 2500, .batch_size = 1300,
       .steps = 2, .held_out = 300},
      {.name = "many_tiles_narrow", .architecture = net(tanh, {6, 16, 16, 2}), .optimizer = sgd, .rows = 1100,
       .batch_size = 1100, .steps = 2},
      {.name = "many_tiles_deep", .architecture = net(tanh, {6, 33, 16, 2}), .optimizer = sgd, .rows = 1100,
       .batch_size = 1100, .steps = 1},
      {.name = "group", .architecture = net(silu, {6, 24, 17, 2}), .optimizer = adamw, .rows = 75,
       .batch_size = 32, .steps = 4, .members = 3, .held_out = 25},
      {.name = "group_of_shallow", .architecture = net(sigmoid, {3, 10, 1}), .rows = 48, .batch_size = 20,
       .steps = 7, .members = 5, .held_out = 12, .weighted = true},
      {.name = "dropout", .architecture = net(tanh, {5, 33, 17, 2}), .rows = 70, .batch_size = 40, .members = 2,
       .held_out = 10, .dropout = 0.25},
      {.name = "dropout_shallow", .architecture = net(relu, {5, 33, 1}), .rows = 40, .batch_size = 40, .steps = 2,
       .dropout = 0.5},
      {.name = "parameter_groups", .architecture = net(tanh, {5, 18, 17, 2}), .optimizer = adamw, .rows = 40,
       .batch_size = 40, .steps = 2, .has_groups = true},
      {.name = "grids_2_and_3", .architecture = encoded(3, {grid({2, 0}, linear, 2, 5), grid({}, smoothstep, 2, 7)}, {17, 16}),
       .optimizer = adamw, .rows = 75, .batch_size = 50, .members = 2, .held_out = 60, .weighted = true},
      {.name = "grids_1_and_4", .architecture = encoded(5, {grid({4}, smoothstep, 1, 2), grid({0, 1, 2, 3}, linear, 3, 7)}, {}),
       .optimizer = momentum, .rows = 21, .batch_size = 9},
      {.name = "fixed_encodings", .architecture = encoded(4, {of_kind(EncodingKind::frequency, {3, 1}),
       of_kind(EncodingKind::spherical_harmonics, {0, 1, 2}), {.inputs = {3}}}, {18}), .rows = 35, .batch_size = 35, .steps = 2},
      {.name = "embeddings", .architecture = encoded(5, {of_kind(EncodingKind::piecewise_linear, {0, 1}),
       {.kind = EncodingKind::periodic, .inputs = {1}, .low = {-4}, .high = {4}, .levels = 2, .features = 8},
       {.kind = EncodingKind::embedding, .inputs = {3}, .features = 3, .labels = 40}}, {20}), .optimizer = adamw,
       .rows = 60, .batch_size = 33, .held_out = 7, .dropout = 0.25, .has_groups = true},
      // These have Adam's usual epsilon.
      {.name = "exact_shallow", .architecture = net(relu, {20, 130, 1}), .optimizer = {}, .rows = 128,
       .batch_size = 128, .steps = 1, .exact = true},
      {.name = "exact_deep", .architecture = net(relu, {33, 64, 50, 64, 64, 4}), .optimizer = {}, .rows = 128,
       .batch_size = 128, .steps = 1, .exact = true},
      {.name = "exact_128", .architecture = net(relu, {70, 128, 100, 16}), .optimizer = {}, .rows = 64,
       .batch_size = 64, .steps = 1, .exact = true},
      {.name = "exact_near_epsilon", .architecture = net(relu, {9, 40, 24, 2}), .optimizer = {}, .rows = 64,
       .batch_size = 64, .steps = 1, .members = 2, .weighted = true, .exact = true},
  };
  // clang-format on
}

// Whatever formula those leave out gets a case, so a new one needs no line here.
std::vector<Case> with_every_formula(std::vector<Case> table) {
  // One hidden layer and two take different kernels.
  const Architecture shallow{.widths = {4, 18, 3}, .activation = Activation::tanh};
  const Architecture deep{.widths = {4, 18, 17, 3}, .activation = Activation::tanh};
  const auto add_missing = [&]<class Choice>(Choice /*type*/, auto field, auto adjust) {
    for (std::size_t i = 0; i < Spellings<Choice>::all.size(); ++i) {
      const auto choice = static_cast<Choice>(i);
      if (std::ranges::any_of(table, [&](Case& spec) { return field(spec) == choice; })) continue;
      Case spec{.name = std::string(name_of(choice)),
                .architecture = table.size() % 2 == 0 ? shallow : deep,
                .optimizer = {.kind = Optimizer::sgd},
                .rows = 35,
                .batch_size = 35,
                .steps = 2,
                .held_out = 5};
      std::ranges::replace(spec.name, '-', '_');
      field(spec) = choice;
      adjust(spec);
      table.push_back(std::move(spec));
    }
  };
  add_missing(Activation{}, [](Case& spec) -> auto& { return spec.architecture.activation; }, [](Case&) {});
  add_missing(
      Loss{}, [](Case& spec) -> auto& { return spec.loss; },
      [](Case& spec) {
        spec.loss_parameters = {0.25, 0.5, 0.875};
        if (math::traits_of(spec.loss).domain != math::TargetDomain::any) spec.output = OutputActivation::exp;
      });
  add_missing(
      OutputActivation{}, [](Case& spec) -> auto& { return spec.output; },
      [](Case& spec) { spec.name += "_output"; });
  return table;
}

}  // namespace

const std::vector<Case>& cases() {
  static const std::vector<Case> table = with_every_formula(chosen_cases());
  return table;
}

}  // namespace hingefit::conformance
