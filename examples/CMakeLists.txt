frit_add_program(frit-custom-op SOURCES custom_op.cpp)

frit_add_program(frit-gpt2 LIBRARIES CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json frit_pcre2)
frit_add_folder(frit-gpt2 gpt2)

frit_add_program(frit-data-parallel SOURCES data_parallel.cpp LIBRARIES CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

frit_add_program(frit-autograd SOURCES autograd/main.cpp LIBRARIES CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
