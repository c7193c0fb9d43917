#pragma once

#include <optional>
#include <vector>

#include "train/training_context.hpp"

namespace hingefit {

/// A kind of model that the auto preset tries, before it is sized for the data.
struct CandidateSpec {
  std::vector<int> hidden;
  Activation activation;
  Features features;
  double learning_rate;
  double total_decay;                      ///< The weight decay times the learning rate times the steps.
  double steps = 10'000;                   ///< For 1,000 rows. They grow as the fourth root of the rows.
  std::optional<EncodingKind> encoding{};  ///< Of every number.
  double dropout = 0;
  bool adds_noise = false;
  bool stays_positive = false;  ///< If so, the output is a softplus.
};

/// With its features and encodings, just enough members to tell it from other candidates, and no length yet.
Group group_for(TrainingContext& training, const CandidateSpec& spec);

/// Sets the epochs, and the weight decay that goes with them.
void set_length(Recipe& recipe, const TrainingContext& training, const CandidateSpec& spec,
                double affordable_epochs);

/// Of one member, on a processor with 16 lanes. The recipe must not depend on the machine, so nothing is
/// timed.
double cycles_per_epoch(const TrainingContext& training, const Group& group);

/// The same for all of its epochs.
double cycles_per_member(const TrainingContext& training, const Group& group);

/// The most that a training's candidates and ensemble may take together.
double cycles_to_spend(const TrainingContext& training);

/// For rows so many that one epoch of every candidate is too much: one candidate, as large as half the cycles
/// allow.
Group sole_group(TrainingContext& training, const CandidateSpec& spec);

/// The auto preset's settings for a network that is given, with no ensemble.
Recipe auto_recipe_for(TrainingContext& training, std::vector<int> hidden, Activation activation);

}  // namespace hingefit
