# The conformance suite, with a transport that is as small as can be, and with some that are wrong on purpose.
add_executable(faulty_conformance faulty_transports.cpp pipe_transport.cpp)
target_link_libraries(faulty_conformance PRIVATE hetcomm_internal hetcomm_conformance_checks)
target_compile_options(faulty_conformance PRIVATE -O0)
set_target_properties(faulty_conformance PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME conformance.pipe COMMAND faulty_conformance --need-tools --gtest_brief=1 --gtest_filter=*/pipe/*-*/heap/*)
set_tests_properties(conformance.pipe PROPERTIES TIMEOUT 900)

# It must catch each fault, and for the right reason. A fourth argument ends the name of the case in another way.
function(expect_verdict fault check output)
  list(APPEND ARGN host/reliable)
  list(GET ARGN 0 ending)
  add_test(NAME faulty.${fault}.${check} COMMAND faulty_conformance --run=${check}/${fault}/${ending})
  set_tests_properties(faulty.${fault}.${check} PROPERTIES PASS_REGULAR_EXPRESSION "${output}" TIMEOUT 120)
endfunction()

expect_verdict(faithful R1.MessagesOfMixedSizesKeepTheirOrder "^verdict: pass")
expect_verdict(faithful R4.TheSourceMayBeReusedOnceASendEnds "^verdict: pass")
expect_verdict(reorders R1.MessagesOfMixedSizesKeepTheirOrder "wrong message.*verdict: fail")
expect_verdict(truncates R1.MessagesOfMixedSizesKeepTheirOrder "wrong length.*verdict: fail")
expect_verdict(corrupts R1.MessagesOfMixedSizesKeepTheirOrder "wrong data.*verdict: fail")
expect_verdict(hasty R4.TheSourceMayBeReusedOnceASendEnds "wrong data.*verdict: fail")
expect_verdict(corrupts R8.AFewKillsStopsAndReconnects "wrong data.*verdict: fail" host/natural)
expect_verdict(corrupts R22.AFewPublishersAreKilled "a frame has its bytes.*verdict: fail" any/natural)
expect_verdict(loses R8.AFewKillsStopsAndReconnects "whose send was ok arrives.*verdict: fail" host/natural)
expect_verdict(leaks R8.AFewKillsStopsAndReconnects "behind: descriptors.*verdict: fail" host/natural)
expect_verdict(leaks R21.AFewKillsAndStops "behind: descriptors.*verdict: fail" any/natural)
expect_verdict(leaks R22.AFewPublishersAreKilled "behind: descriptors.*verdict: fail" any/natural)
