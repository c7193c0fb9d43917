hingefit_test(conformance SOURCES trial_test.cpp USES hingefit_verify)
