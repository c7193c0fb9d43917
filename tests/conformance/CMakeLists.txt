hingefit_test(conformance SOURCES cpu_test.cpp trial_test.cpp USES hingefit_verify)
