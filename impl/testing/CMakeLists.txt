# The conformance suite, with transports that are wrong on purpose: it must catch each, and for the right reason.
add_executable(faulty_conformance faulty_transports.cpp)
target_link_libraries(faulty_conformance PRIVATE hetcomm_internal hetcomm_conformance_checks)
target_compile_options(faulty_conformance PRIVATE -O0)
set_target_properties(faulty_conformance PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

function(expect_verdict fault check output)
  add_test(NAME faulty.${fault}.${check} COMMAND faulty_conformance --run=${check}/${fault}/host/reliable)
  set_tests_properties(faulty.${fault}.${check} PROPERTIES PASS_REGULAR_EXPRESSION "${output}" TIMEOUT 120)
endfunction()

expect_verdict(faithful R1.MessagesOfMixedSizesKeepTheirOrder "^verdict: pass")
expect_verdict(faithful R4.TheSourceMayBeReusedOnceASendEnds "^verdict: pass")
expect_verdict(reorders R1.MessagesOfMixedSizesKeepTheirOrder "wrong message.*verdict: fail")
expect_verdict(truncates R1.MessagesOfMixedSizesKeepTheirOrder "wrong length.*verdict: fail")
expect_verdict(corrupts R1.MessagesOfMixedSizesKeepTheirOrder "wrong data.*verdict: fail")
expect_verdict(hasty R4.TheSourceMayBeReusedOnceASendEnds "wrong data.*verdict: fail")
