hingefit_test(train
  SOURCES auto_test.cpp optimizers_test.cpp report_test.cpp
    continuation_test.cpp extrapolation_test.cpp folds_test.cpp holding_out_test.cpp
          lbfgs_test.cpp losses_test.cpp targets_test.cpp trainer_test.cpp ../support/simd_width.cpp
  USES hingefit hwy::hwy fmt::fmt)

# Each width rounds in its own way, and a fit must not depend on that.
file(STRINGS /proc/cpuinfo has_16_lanes REGEX avx512f LIMIT_COUNT 1)
set(narrower_lanes 4)
if(has_16_lanes)
  list(APPEND narrower_lanes 8)
endif()
foreach(lanes ${narrower_lanes})
  add_test(NAME train_${lanes}_lanes COMMAND train_test)
  set_tests_properties(train_${lanes}_lanes PROPERTIES ENVIRONMENT HINGEFIT_TEST_LANES=${lanes} COST 500)
endforeach()
