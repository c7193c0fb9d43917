hingefit_layer(verify SOURCES cases.cpp comparison.cpp derivatives.cpp problem.cpp trial.cpp verify.cpp
               USES hingefit_backend)
