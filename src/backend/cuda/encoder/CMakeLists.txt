target_sources(hingefit_cuda PRIVATE device_encoder.cu encoded_pass.cpp encoder_training.cpp)
