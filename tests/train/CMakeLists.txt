hingefit_test(train SOURCES trainer_test.cpp USES hingefit)
