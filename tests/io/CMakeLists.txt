hingefit_test(io SOURCES columns_test.cpp layout_test.cpp npy_test.cpp output_test.cpp USES hingefit_io)
