# The workloads and their measurement, which the CLI and the tests use too.
add_library(frit_bench STATIC measure.cpp related_workloads.cpp workloads.cpp)
frit_set_options(frit_bench)
target_link_libraries(frit_bench PUBLIC frit)

add_library(frit_stress STATIC)
frit_add_folder(frit_stress stress)
frit_set_options(frit_stress)
target_link_libraries(frit_stress PRIVATE frit frit_testing fmt::fmt)

frit_add_program(frit-bench SOURCES main.cpp collectives.cpp graphs.cpp npy.cpp quantized.cpp queue.cpp report.cpp
                                    scaling.cpp streams.cpp transfers.cpp
                 LIBRARIES frit_bench frit_stress CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
