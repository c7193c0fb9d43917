hingefit_test(io SOURCES census_test.cpp columns_test.cpp layout_test.cpp npy_test.cpp output_test.cpp USES hingefit_io)
