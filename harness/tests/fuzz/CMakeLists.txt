# The `fuzz` preset builds no hetbench, but only its parsers and what they call.
foreach(package Boost fmt nlohmann_json tomlplusplus)
  find_package(${package} REQUIRED)
endforeach()
set(harness ${PROJECT_SOURCE_DIR}/harness)
set(suites ${PROJECT_SOURCE_DIR}/suites)
add_library(hetbench_parsers STATIC EXCLUDE_FROM_ALL no_adapters.cpp)
target_include_directories(hetbench_parsers PUBLIC ${harness} ${suites})
target_link_libraries(hetbench_parsers PUBLIC hetcomm_api fmt::fmt
                      PRIVATE Boost::headers nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

if(HETCOMM_SANITIZE MATCHES "fuzzer")
  file(GLOB importers CONFIGURE_DEPENDS ${harness}/import/*.cpp)
  set(parsers
    base/values control/deadline_options control/user_workers hosts/names os/counters os/error_log os/process os/quota os/scheduling
    profile/entry profile/profile profile/shipped
    results/advice results/cpu_map results/deadlines results/figures results/file results/format results/headline results/json
    results/json_input results/named_case results/ranking results/read results/spikes results/table results/timestamp
    stats/estimate worker/protocol)
  list(TRANSFORM parsers REPLACE ".+" "${harness}/\\0.cpp")
  target_sources(hetbench_parsers PRIVATE ${importers} ${parsers} ${suites}/contenders/catalog.cpp
                 ${suites}/contenders/posix.cpp ${suites}/performance/histogram.cpp ${suites}/performance/suites.cpp)
  target_compile_definitions(hetbench_parsers PRIVATE HETBENCH_DATA_FOLDER="" HETBENCH_NEWER_TOOLS=""
                             HETBENCH_RELEASE="${hetcomm_abi}")
  # Optimising would double the compile time.
  target_compile_options(hetbench_parsers PRIVATE -O0 -D_GLIBCXX_ASSERTIONS -Wno-deprecated-declarations
                         -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/not_ours.txt)
  target_precompile_headers(hetbench_parsers PRIVATE <algorithm> <chrono> <cmath> <filesystem> <fstream> <functional> <map>
                            <optional> <ranges> <set> <sstream> <thread> <vector> <fmt/format.h>)
endif()

set(frozen ${PROJECT_SOURCE_DIR}/ci/tests/compatibility/*)
hetcomm_add_fuzzer(import LIBRARIES hetbench_parsers OPTIONS -max_len=16384
                   SEEDS ../import/samples/* ../import/samples/made_up/*)
hetcomm_add_fuzzer(results LIBRARIES hetbench_parsers)
hetcomm_add_fuzzer(settings LIBRARIES hetbench_parsers SEEDS ${PROJECT_SOURCE_DIR}/hw_profiles/*.toml ${frozen}/profile.toml)
hetcomm_add_fuzzer(worker LIBRARIES hetbench_parsers)
