#include "backend/cuda/pass.hpp"

namespace hingefit::cuda {

GradientSums::GradientSums(Context& context, const DeviceNetworks& networks, const StepSums& sums)
    : context_(&context),
      networks_(&networks),
      pieces_(context, cut_into_pieces(networks.layout(), sums, {})),
      no_step_(context, std::vector<Step>(1)),
      members_(context, std::vector<Member>(networks.members())),
      loss_(sums.loss),
      values_(context.allocate<float>(size())) {}

void GradientSums::prepare() const {
  pieces_.upload(*context_);
  no_step_.upload(*context_);
  members_.upload(*context_);
  context_->zero(data(), size());
}

UpdateArguments GradientSums::arguments(const Step* step) const {
  return {.pieces = pieces_.data(),
          .piece_count = pieces_.size(),
          .loss = loss_,
          .state = {.member_stride = networks_->layout().size()},
          .members = members_.data(),
          .step = step != nullptr ? step : no_step_.data(),
          .sums = data(),
          .first_loss = networks_->master().size()};
}

}  // namespace hingefit::cuda
