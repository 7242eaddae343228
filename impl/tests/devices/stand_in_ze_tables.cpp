// Level Zero's loader asks a driver for every table of calls, and these the stand-in leaves empty.
#define EMPTY(name) \
  extern "C" [[gnu::visibility("default")]] int name##ProcAddrTable(int /*version*/, void* /*table*/) { return 0; }

// clang-format off
EMPTY(zeGetCommandQueue) EMPTY(zeGetImage) EMPTY(zeGetFence) EMPTY(zeGetModule) EMPTY(zeGetModuleBuildLog)
EMPTY(zeGetKernel) EMPTY(zeGetSampler) EMPTY(zeGetPhysicalMem) EMPTY(zeGetVirtualMem) EMPTY(zesGetDriver)
EMPTY(zesGetDevice) EMPTY(zesGetScheduler) EMPTY(zesGetPerformanceFactor) EMPTY(zesGetPower) EMPTY(zesGetFrequency)
EMPTY(zesGetEngine) EMPTY(zesGetStandby) EMPTY(zesGetFirmware) EMPTY(zesGetMemory) EMPTY(zesGetFabricPort)
EMPTY(zesGetTemperature) EMPTY(zesGetPsu) EMPTY(zesGetFan) EMPTY(zesGetLed) EMPTY(zesGetRas) EMPTY(zesGetDiagnostics)
EMPTY(zetGetDevice) EMPTY(zetGetContext) EMPTY(zetGetCommandList) EMPTY(zetGetModule) EMPTY(zetGetKernel)
EMPTY(zetGetMetricGroup) EMPTY(zetGetMetric) EMPTY(zetGetMetricStreamer) EMPTY(zetGetMetricQueryPool)
EMPTY(zetGetMetricQuery) EMPTY(zetGetTracerExp) EMPTY(zetGetDebug)
