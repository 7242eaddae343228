#!/usr/bin/env bash
# conformance_test.sh PROGRAM: the conformance suite over the providers that need no device.
# Most of its time is the sleep in loading libfabric, once for each peer process, so its parts run side by side.
set -euo pipefail
# The transport treats both kinds of host memory alike.
{
  for provider in tcp shm; do
    echo "--via=hetcomm/ofi --gtest_filter=R?.*/ofi?$provider/*-*/heap/*:R8.*"
    echo "--via=hetcomm/ofi --gtest_filter=*/ofi?$provider/*-*/heap/*:R1.*:R2.*:R3.*:R4.*:R5.*:R6.*:R7.*:R9.*"
  done
  echo "--via=hetcomm/ofi-udp --gtest_filter=*/ofi?udp/*/unreliable*-*/heap/*"
} | xargs -L 1 -P 0 "${1:?}" --need-tools --gtest_brief=1
