hingefit_layer(verify SOURCES cases.cpp trial.cpp verify.cpp USES hingefit_backend)
