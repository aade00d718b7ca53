frit_add_program(frit-cli SOURCES cli/demo.cpp cli/devices.cpp cli/explain.cpp cli/main.cpp
                 LIBRARIES frit_bench CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(frit-cli PROPERTIES OUTPUT_NAME frit)
