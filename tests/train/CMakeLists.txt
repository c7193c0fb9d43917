hingefit_test(train SOURCES auto_test.cpp holding_out_test.cpp lbfgs_test.cpp trainer_test.cpp USES hingefit)
