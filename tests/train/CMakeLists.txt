hingefit_test(train
  SOURCES auto_test.cpp extrapolation_test.cpp folds_test.cpp holding_out_test.cpp lbfgs_test.cpp targets_test.cpp
          trainer_test.cpp ../support/simd_width.cpp
  USES hingefit hwy::hwy fmt::fmt)

# Each width rounds in its own way, and a fit must not depend on that.
foreach(lanes 4 8)
  add_test(NAME train_${lanes}_lanes COMMAND train_test)
  set_tests_properties(train_${lanes}_lanes PROPERTIES ENVIRONMENT HINGEFIT_TEST_LANES=${lanes} COST 500)
endforeach()
