#pragma once

#include "train/training_context.hpp"

namespace hingefit {

/// The auto preset's one network for a picture, with whatever the caller set.
Group image_group(TrainingContext& training);

}  // namespace hingefit
